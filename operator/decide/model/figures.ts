/**
 * What a link's decision measured, for the metrics, where the status shows the same thing only as text. Figures stay in the
 * operator's memory and are never stored. Each is undefined while it is unknown.
 */
export interface MetricFigures {
  /** The number behind `status.sourceRetention`. */
  sourceRetentionMs?: number | undefined;
  /** The number behind `status.retentionHeadroom`. */
  retentionHeadroomMs?: number | undefined;
}
