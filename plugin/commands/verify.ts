import { VERIFY_ANNOTATION, type Verdict, type Verification } from "../../crds/schema/verification.ts";
import { command } from "../cli/command.ts";
import { type Exit, Failure } from "../cli/exit.ts";
import { durationFlag, outputOf, timeoutOf } from "../cli/flags.ts";
import { ask } from "../cluster/ask.ts";
import { refuseIfWatched } from "../cluster/edit.ts";
import { find } from "../cluster/observe.ts";
import { connect } from "../cluster/session.ts";
import { onChange } from "../cluster/wait.ts";
import { renderProgress, renderVerification } from "../render/verification.ts";

const EXITS: Record<Verdict, Exit> = { same: "ok", different: "unhealthy", unknown: "unknown" };

export const verify = command({
  name: "verify",
  argument: "LINK",
  summary: "Compare both sides' records, positions, settings and rights",
  details: [
    "The operator runs a pod beside the link's replicators, which reads both sides while the application goes on.",
    "Exits with 0 if they are the same, 3 if they differ, and 6 if something could not be compared. Ctrl-C cancels it.",
  ],
  flags: {
    topic: { type: "string", multiple: true, value: "NAME", help: "Only these topics; * stands for any text" },
    sample: { type: "string", value: "N", help: "Compare only about the newest N records of each partition" },
    "max-lag": {
      type: "string",
      value: "TIME",
      help: "How long a record or a position may take to be copied (default: 30s)",
    },
    partitions: { type: "boolean", help: "List the count and the hash of every partition" },
    output: { type: "string", short: "o", value: "json", help: "Print JSON" },
    timeout: { type: "string", value: "TIME", help: "Cancel it after this long (default: never)" },
  },
  async run(given, flags, host) {
    const json = outputOf(flags.output, ["json"]) !== undefined;
    const asked = { topics: flags.topic, sample: sampleOf(flags.sample), waitSeconds: waitSecondsOf(flags["max-lag"]) };
    const timeoutMs = timeoutOf({ timeout: flags.timeout ?? "0" });
    const session = await connect(flags, host);
    const link = await find(session, "ReplicationLink", given);
    const { namespace, name, annotations } = link.metadata;
    refuseIfWatched(session, "ReplicationLink", link);
    const earlier = link.status?.verification;
    if (annotations?.[VERIFY_ANNOTATION] !== undefined && earlier && !earlier.result) {
      const cure = `To cancel that, run: kubectl annotate drlink ${name} --namespace ${namespace} ${VERIFY_ANNOTATION}-`;
      throw new Failure(
        "refused",
        `ReplicationLink ${name} has had a verification under way since ${earlier.startTime}. ${cure}`,
      );
    }

    const tell = onChange(host.terminal.warn);
    const answer = await ask<Verification>(session, link, {
      annotation: VERIFY_ANNOTATION,
      asked,
      answerIn: ({ status }) => status?.verification,
      isFinal: (now) => {
        if (!now.result) tell(renderProgress(now));
        return now.result !== undefined;
      },
      timeoutMs,
    });
    const { result = "unknown", direction, sample, startTime, endTime, compared, leftOut, notes, findings } = answer;
    const { moreFindings, partitions } = answer;
    const about = { namespace, name, result, direction, topics: flags.topic, sample, startTime, endTime };
    const report = { ...about, compared, leftOut, notes, findings, moreFindings, partitions };
    host.terminal.print(
      ...(json ? [JSON.stringify(report, undefined, 2)] : renderVerification(report, flags.partitions)),
    );
    return EXITS[result];
  },
});

function sampleOf(text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new Failure("usage", "--sample takes a number of records, like 10000.");
  return Number(text);
}

function waitSecondsOf(text: string | undefined): number | undefined {
  const seconds = text === undefined ? undefined : durationFlag("max-lag", text) / 1000;
  if (seconds !== undefined && (seconds < 1 || seconds > 3600))
    throw new Failure("usage", "--max-lag takes from 1s to 1h.");
  return seconds;
}
