// The shape of a message or an HTTP answer: which parts it has, and nothing of what they hold.

/** The `variant` or `wording` of a part that has had too many to number, or a shape beyond `MOST_PARTS`. */
export const UNNUMBERED = -1;
/** In all the shapes of one service. Each mix of values is a shape, so nearly every message may have a new one. */
export const MOST_PARTS = 500_000;

/** A property, a header, a body or a field in it. */
export interface Part {
  /** As in `content_type`, `headers.tenant` or `body.lines[].sku`. A `*` stands for a name that may itself be data. */
  readonly name: string;
  /** `unread` is a body that begins as JSON does, and is too large to parse. */
  readonly type: 'unread' | 'text' | 'number' | 'boolean' | 'null' | 'list' | 'object' | 'bytes';
  /** The values under one name are numbered as they first come. A time has no number. */
  variant?: number;
  /** So are the words of a text that also holds digits. */
  wording?: number;
  /** It has no characters or entries, or is 0. */
  isEmpty?: true;
  /** The value differs from the last one under this name. */
  hasChanged?: true;
}

const UUID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/gi;
const WORD = /(?<![a-z\d])[a-z]{2,}(?![a-z\d])/gi;
const MOST_WORDS = 6;

/** What stays the same in a text that is made from a template, an id and some numbers. Empty if it has no digit. */
export function wordingOf(text: string): string {
  return /\d/.test(text) ? (text.replace(UUID, '').match(WORD) ?? []).slice(0, MOST_WORDS).join(' ') : '';
}
