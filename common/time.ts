/** Formats milliseconds since the epoch as Kubernetes writes times: RFC 3339, to the second. */
export function timeOf(ms: number): string {
  return `${new Date(ms).toISOString().slice(0, -".000Z".length)}Z`;
}
