export { isRebuilt, NOTHING, rebuiltWhileServing } from "../topics/rebuilt.ts";
