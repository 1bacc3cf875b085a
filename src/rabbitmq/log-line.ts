const PREFIX = /^(\d{4}-\d\d-\d\d[ T][\d:.]{8,18}(?:Z|[+-]\d\d:\d\d)?) \[([a-z]{1,9})\] <[\d.]{5,40}> ?/;

/** A line of a broker's log, in its plain format. */
export interface LogLine {
  readonly time: string;
  readonly level: string;
  /** Time, level and process. The lines of one entry all have the same. */
  readonly prefix: string;
  readonly text: string;
}

/** Undefined for what a broker prints beside its log. */
export function parseLogLine(line: string): LogLine | undefined {
  const [whole, time = '', level = ''] = PREFIX.exec(line) ?? [];
  return whole === undefined ? undefined : { time, level, prefix: whole.trim(), text: line.slice(whole.length) };
}
