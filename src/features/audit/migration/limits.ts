/** A runbook names each queue. */
export const MOST_QUEUES = 10_000;

/** How many queues move in one stop of the applications. So many take about as long as the stop and the start themselves. */
export const DEFAULT_BATCH = 500;
