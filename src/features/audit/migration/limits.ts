/** A runbook names each queue. */
export const MOST_QUEUES = 10_000;

/** How many queues move in one stop of the applications. */
export const DEFAULT_BATCH = 100;
