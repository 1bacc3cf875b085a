import type { Event } from './events.js';

// Nearly every line of a long history is one of these three, exactly as the writer puts it. Matching them takes a
// fraction of the time of JSON.parse, which would otherwise be half of all the judging.
const WHOLE = '(0|[1-9]\\d{0,9})';
const HOT = new RegExp(
  `\\{"t":((?:0|[1-9]\\d*)(?:\\.\\d+)?),"type":"(?:` +
    `sent","client":${WHOLE},"seq":${WHOLE},"node":"(n\\d)","sum":${WHOLE}|` +
    `confirmed","client":${WHOLE},"seq":${WHOLE}|` +
    `delivered","client":${WHOLE},"id":"([\\d.]{1,12})","sum":${WHOLE},"redelivered":false,"reply":"ack"` +
    ')\\}\\n',
  'y',
);

/** What JSON.parse makes of the line from `start` to the line feed at `stop`. */
export function parseLine(text: string, start: number, stop: number): Event {
  HOT.lastIndex = start;
  const found = HOT.exec(text);
  if (!found) return JSON.parse(text.slice(start, stop)) as Event;
  const t = Number(found[1]);
  if (found[2] !== undefined) {
    return {
      t,
      type: 'sent',
      client: Number(found[2]),
      seq: Number(found[3]),
      node: found[4] as string,
      sum: Number(found[5]),
    };
  }
  if (found[6] !== undefined) return { t, type: 'confirmed', client: Number(found[6]), seq: Number(found[7]) };
  return {
    t,
    type: 'delivered',
    client: Number(found[8]),
    id: found[9] as string,
    sum: Number(found[10]),
    redelivered: false,
    reply: 'ack',
  };
}
