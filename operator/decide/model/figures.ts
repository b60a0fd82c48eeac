/**
 * What a decision measured, for the metrics, where the status shows the same thing only as text. Figures stay in the
 * operator's memory and are never stored. Each is undefined while it is unknown.
 */
export interface MetricFigures {
  /** Of a link: the number behind `status.sourceRetention`. */
  sourceRetentionMs?: number | undefined;
  /** Of a link: the number behind `status.retentionHeadroom`. */
  retentionHeadroomMs?: number | undefined;
  /** Of a plan: whether Fence is among the steps in `status.owed`. Undefined while that list is absent. */
  isFencePending?: boolean | undefined;
}
