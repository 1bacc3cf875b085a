import type { Finding } from '../verdict.js';

export interface Assessment extends Finding {
  /** More waiting could change it. */
  readonly isOpen?: boolean;
}

export function pending(finding: Finding): Assessment {
  return { ...finding, isOpen: true };
}
