import { defaultVersion } from '../run/form.js';
import { openRuntime } from '../runtime/open.js';
import { type Consent, Display } from './display.js';

/** For the commands that write a version into their scenarios before they run them. */
export async function machineDefault(
  flags: Consent & { readonly image?: string | undefined },
  signal: AbortSignal,
): Promise<string> {
  return defaultVersion(await openRuntime(new Display(signal, flags)), flags.image);
}
