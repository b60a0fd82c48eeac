// What a person has set up before a history begins.
import { mapValues } from "../../../common/collections.ts";
import { required } from "../../../common/required.ts";
import { KINDS } from "../../../crds/schema/kinds.ts";
import type { Store } from "../../memory-kube/store.ts";
import { kubeconfigFor } from "../../sandbox/kubeconfig.ts";
import { type App, CONSUMERS, NAMESPACE, workerOf } from "./apps.ts";
import { type Install, REMOTE } from "./install.ts";
import type { Region } from "./region.ts";
import type { World } from "./world.ts";

/** The application runs on `serving`. Its workloads exist on the other side too, and nothing else does. */
export function deploy(app: App, serving: Region): void {
  serving.broker.admit(app);
  for (const region of [serving, serving.other]) {
    const scales = { [workerOf(app)]: region === serving ? CONSUMERS : 0, [`${app.name}-producer`]: 1 };
    for (const [name, replicas] of Object.entries(scales)) {
      const spec = { replicas, selector: { matchLabels: { name } }, template: { spec: { containers: [] } } };
      region.site.store.put("deployments", name, { spec, status: { replicas } });
    }
  }
}

/** As `kubectl apply` does, this fills in the defaults, and keeps the status. */
export function apply(store: Store, plural: string, name: string, given: object): void {
  const spec = required(
    KINDS.find((kind) => kind.plural === plural),
    plural,
  ).spec.parse(given) as object;
  store.put(plural, name, { status: { observedGeneration: -1 }, ...store.get(plural, name), spec });
}

export function protect(world: World, { home: { store } }: Install, linkSpec: object, planSpec: object): void {
  const putSecret = (name: string, data: Record<string, string>): unknown =>
    store.put("secrets", name, { data: mapValues(data, (value) => btoa(value)) });
  for (const { name, broker, site } of world.regions) {
    const { driver, endpoints, login } = broker.connection;
    const kubeconfig = kubeconfigFor({ server: site.url, caPem: "", token: "a-token" }, NAMESPACE);
    putSecret(name, { username: login.username, password: login.password, kubeconfig });
    const [adminSecretRef, tls] = [{ name }, { disabled: true }];
    apply(store, "clusters", name, {
      driver,
      endpoints,
      adminSecretRef,
      tls,
      site: { kubeconfigSecretRef: { name } },
    });
  }
  apply(store, "remotes", REMOTE, { clusters: ["a", "b"] });
  for (const app of world.apps) {
    const { name, links, password } = app;
    putSecret(name, { password });
    for (const [link, topics] of Object.entries(links))
      apply(store, "replicationlinks", link, { remote: REMOTE, source: "a", topics, ...linkSpec });
    apply(store, "failoverplans", name, {
      links: Object.keys(links),
      active: "a",
      epoch: 1,
      clients: [{ user: name, passwordSecretRef: { name } }],
      consumers: [{ kind: "Deployment", name: workerOf(app) }],
      producers: [{ kind: "Deployment", name: `${name}-producer` }],
      alias: { name },
      ...planSpec,
    });
  }
}
