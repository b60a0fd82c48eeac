import type { Known } from "../../../common/known.ts";

const PASSWORD_MODULES = ["PlainLoginModule", "ScramLoginModule"];
const ESCAPES: Record<string, string> = { n: "\n", r: "\r", t: "\t", f: "\f" };
const JAAS_TOKEN = /\/\/.*|\/\*[\s\S]*?\*\/|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[=;{}]|[^\s=;{}"']+/g;
const PROPERTY = /^[ \t]*(sasl\.(?:jaas\.config|username|password))[ \t]*[=: ][ \t]*(.*)$/gm;

interface PasswordLogin {
  username: string;
  password: string;
}

/**
 * The login in a Kafka client's configuration: the value of `sasl.jaas.config`, a JAAS file, or the properties of the
 * Java client or of librdkafka. Undefined if the text is none of these.
 *
 * The text of an unknown result completes a sentence such as "The key k of Secret s ...", and quotes nothing from the
 * Secret.
 */
export function loginInClientConfig(text: string): Known<PasswordLogin> | undefined {
  const lines = text.replace(/\r\n?/g, "\n");
  const jaas = propertiesOf(withContinuationsJoined(lines)).get("sasl.jaas.config");
  if (jaas !== undefined) return loginInJaas(unescaped(jaas));
  // librdkafka has no escapes or line continuations, so its properties are read from the raw lines.
  const properties = propertiesOf(lines);
  const [username, password] = ["sasl.username", "sasl.password"].map((name) => properties.get(name));
  if (username && password) return { value: { username: username.trim(), password } };
  const uncommented = withContinuationsJoined(lines.replace(/^[ \t]*#.*$/gm, ""));
  return /LoginModule\s/.test(uncommented) ? loginInJaas(uncommented) : undefined;
}

/** If a property is set twice, the last value counts. */
function propertiesOf(text: string): Map<string, string> {
  return new Map([...text.matchAll(PROPERTY)].map(([, name = "", value = ""]) => [name, value]));
}

function withContinuationsJoined(text: string): string {
  return text.replace(/\\(\\|\n[ \t]*)/g, (whole, what) => (what === "\\" ? whole : ""));
}

function unescaped(text: string): string {
  return text.replace(/\\(u[0-9a-fA-F]{4}|.)/g, (_, code: string) =>
    code.length > 1 ? String.fromCharCode(Number.parseInt(code.slice(1), 16)) : (ESCAPES[code] ?? code),
  );
}

function loginInJaas(text: string): Known<PasswordLogin> {
  const tokens = (text.match(JAAS_TOKEN) ?? []).filter((token) => !/^\/[/*]/.test(token));
  const modules = tokens.flatMap((token) => /^[\w.]*?(\w*LoginModule)$/.exec(token)?.[1] ?? []);
  if (modules.length > 1) return { unknown: "holds more than one JAAS login" };
  if (modules[0] === "OAuthBearerLoginModule") return { unknown: "holds a JAAS configuration for OAuth" };
  if (!PASSWORD_MODULES.includes(modules[0] ?? ""))
    return { unknown: "holds a JAAS configuration that is neither PLAIN nor SCRAM, such as Kerberos or IAM" };
  const option = (name: string): string | undefined => {
    const value = tokens.find((_, index) => tokens[index - 2] === name && tokens[index - 1] === "=");
    return value && /^["']/.test(value) ? unescaped(value.slice(1, -1)) : value;
  };
  const [username, password] = [option("username"), option("password")];
  if (!username || !password) return { unknown: "holds a JAAS configuration without a username and a password" };
  if (/^\$\{.*\}$/.test(password)) return { unknown: "holds a JAAS configuration whose password is a placeholder" };
  return { value: { username, password } };
}
