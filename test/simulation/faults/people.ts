// Edits of the resources.
import { ROTATE_ANNOTATION } from "../../../crds/schema/remote.ts";
import { followAdvice } from "../advice.ts";
import { conditionOf } from "../world/install.ts";
import { type Fault, fault, victim } from "./fault.ts";
import { force } from "./outages.ts";

export const OF_PEOPLE: Fault[] = [
  fault("the other side is asked for", 10, ({ world, person, app }) => {
    const { name } = world.named(person.at.plan(app).spec.active).other;
    const waitsForIt = world.random.chance(0.4);
    const happen = async (): Promise<void> => {
      person.ask(app, name);
      if (waitsForIt) await world.until(() => world.named(name).scaleOf(app) > 0, 15_000);
    };
    return [`${app.name}, ${name}`, happen];
  }),
  fault("the epoch is raised", 1, ({ person, app }) => {
    const { active, presumeLost } = person.at.plan(app).spec;
    return [app.name, () => person.ask(app, active, presumeLost)];
  }),
  fault("any side is presumed lost", 2, (scene) => {
    const [{ world, person, app }, lost] = [scene, victim(scene)];
    return [`${app.name}, ${lost.name}`, () => force(person, app, lost, world.random.chance(0.7))];
  }),
  fault("presumeLost is removed", 1, ({ person, app }) =>
    person.at.plan(app).spec.presumeLost
      ? [app.name, () => person.editPlan(app, { presumeLost: undefined })]
      : undefined,
  ),
  fault("an earlier manifest is applied", 3, ({ world, person, app }) => {
    const spec = world.random.pick(
      person.manifestsOf(app).filter(({ epoch }) => epoch < person.at.plan(app).spec.epoch),
    );
    return (
      spec && [
        `${app.name}, active ${spec.active}, epoch ${spec.epoch}, lost ${spec.presumeLost}`,
        () => person.reapplyPlan(app, spec),
      ]
    );
  }),
  fault("dryRun is edited", 1, ({ person, app }) => {
    const dryRun = !person.at.plan(app).spec.dryRun;
    return [`${app.name}, ${dryRun}`, () => person.editPlan(app, { dryRun })];
  }),
  fault("strandedRecords is edited", 1, ({ world, person, app }) => {
    const strandedRecords = world.random.pick(["inOrder", "deliver", "divert"] as const);
    return [`${app.name}, ${strandedRecords}`, () => person.editPlan(app, { strandedRecords })];
  }),
  fault("a link is edited", 2, ({ world, person, app }) => {
    const { metadata, spec } = world.random.pick(person.at.links(app));
    const change = world.random.pick([
      { runAt: spec.runAt === "source" ? "target" : "source" },
      { replicas: spec.replicas === 1 ? 2 : 1 },
      { paused: spec.paused ? undefined : { reason: "Maintenance" } },
    ] as const);
    return [`${metadata.name}, ${JSON.stringify(change)}`, () => person.editLink(metadata.name, change)];
  }),
  fault("rotation", 1, ({ world, person }) => [
    "",
    () => person.annotate("remotes", person.at.remote, ROTATE_ANNOTATION, String(world.nowMs)),
  ]),
  fault("takeover", 6, ({ world, person }) => {
    const other = world.installs.find((install) => install !== person.at);
    return other && [other.name, () => person.takeOver(other)];
  }),
  fault("advice is followed", 2, ({ world, person, app }) => {
    const stalled = conditionOf(person.at.plan(app), "Stalled");
    return stalled && [stalled.reason, () => followAdvice(world, person, app)];
  }),
];
