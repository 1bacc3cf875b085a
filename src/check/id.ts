// The id of a check is `step-N:KIND:SUBJECT`, where the step and the subject may be missing.

const STEP = 'step-';

export interface CheckIdParts {
  /** The step that made the check. The checks of the whole run have none. */
  readonly step: number | undefined;
  readonly kind: string;
  /** A key of `queues`, with `:NAME` after it for one publisher's messages, or the name of a step or an alert. */
  readonly subject: string;
}

export function checkId({ step, kind, subject }: Partial<CheckIdParts> & { readonly kind: string }): string {
  return [step !== undefined && `${STEP}${step}`, kind, subject].filter(Boolean).join(':');
}

export function parseCheckId(id: string): CheckIdParts {
  const words = id.split(':');
  const step = id.startsWith(STEP) ? Number(words.shift()?.slice(STEP.length)) : undefined;
  const [kind = '', ...subject] = words;
  return { step, kind, subject: subject.join(':') };
}

/** The one of these keys of `queues` that the check is about. A key may have colons of its own. */
export function queueKeyOf(id: string, keys: readonly string[]): string | undefined {
  const { subject } = parseCheckId(id);
  return keys.find((key) => key === subject) ?? keys.find((key) => subject.startsWith(`${key}:`));
}
