import { isDefined } from "../../common/collections.ts";
import { type Remote, ROTATE_ANNOTATION } from "../../crds/schema/remote.ts";
import { command } from "../cli/command.ts";
import { Failure } from "../cli/exit.ts";
import { NO_WAIT, TIMEOUT, timeoutOf } from "../cli/flags.ts";
import { table } from "../cli/terminal.ts";
import { edit } from "../cluster/edit.ts";
import { find } from "../cluster/observe.ts";
import { connect } from "../cluster/session.ts";
import { onChange, until } from "../cluster/wait.ts";
import { conditionOf, hasReason, isTrue } from "../model/resources.ts";

export const rotate = command({
  name: "rotate",
  argument: "REMOTE",
  summary: "Replace the replicators' users now",
  details: ["Copying goes on meanwhile. The old users are deleted once every replicator has switched."],
  flags: { ...NO_WAIT, ...TIMEOUT },
  async run(given, flags, host) {
    const timeoutMs = timeoutOf(flags);
    const session = await connect(flags, host);
    const { print } = host.terminal;
    const remote = await find(session, "Remote", given);
    const { name } = remote.metadata;
    const old = madeUsers(remote);
    if (remote.spec.credentials?.length === 2) {
      const secrets = remote.spec.credentials.map(({ secretRef }) => secretRef.name).join(" and ");
      throw new Failure("refused", `Remote ${name} has only given logins. To rotate them, change Secrets ${secrets}.`);
    }
    if (old.length === 0) throw new Failure("refused", `Remote ${name} has no users to replace yet.`);

    const annotations = { [ROTATE_ANNOTATION]: new Date(session.api.nowMs()).toISOString() };
    const edited = await edit(session, "Remote", remote, { metadata: { annotations } });
    print(`Remote ${name} is to replace ${old.join(" and ")}.`);
    if (flags["no-wait"]) return "ok";

    const tell = onChange((text) => print(`  ${text}`));
    const limit = { timeoutMs, otherwise: "The rotation goes on when it can." };
    const { status } = await until(session, "Remote", edited, limit, (now) => {
      const ready = conditionOf(now, "Ready");
      if (isTrue(now, "Stalled")) throw new Failure("unhealthy", `${ready?.message} ${limit.otherwise}`);
      const credentialsWork = hasReason(ready, "CredentialsWork");
      if (!credentialsWork) tell(ready?.message);
      const users = madeUsers(now);
      return credentialsWork && users.length > 0 && !users.some((user) => old.includes(user));
    });
    const rows = (status?.directions ?? []).map(({ from, to, user, sourceUser }) => [
      `${from} -> ${to}`,
      [sourceUser, user].filter(isDefined).join(", "),
    ]);
    print("The old users are gone. In use now:", ...table(rows, "  "));
    return "ok";
  },
});

/** For each direction, a user that the operator made. A login from spec.credentials is left out: it is never rotated. */
function madeUsers({ spec, status }: Remote): string[] {
  const isMade = (cluster: string): boolean => !spec.credentials?.some((it) => it.cluster === cluster);
  return (status?.directions ?? []).flatMap(({ from, to, user, sourceUser = user }) => {
    if (isMade(to)) return user ?? [];
    return isMade(from) ? (sourceUser ?? []) : [];
  });
}
