import type { Random } from "../virtual-time/random.ts";
import type { Person } from "./person.ts";
import type { Setting, World } from "./world/world.ts";

export interface Script {
  setting(random: Random): Setting;
  /** What happens between the first protection and the end of all faults. */
  disturb(world: World, person: Person): Promise<void>;
}
