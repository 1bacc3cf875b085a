// What `try` and `tryService` are told. A new option is a key here, its schema in inputs.ts, and a flag of the same name.
import type { ServiceSettings } from '../../service/options.js';
import type { TryFault } from './faults.js';

/** Each is the flag of `quorum-lab try` of the same name. A duration is a text such as `20s`. */
export interface ServiceOptions extends ServiceSettings {
  /** What the run is called in reports and trends. By default it is named after the folder and the command. */
  readonly name?: string | undefined;
  /** Files and folders that `audit` reads. */
  readonly like?: readonly string[] | undefined;
  readonly pick?: string | undefined;
  readonly faults?: readonly TryFault[] | undefined;
  /** A rolling upgrade to this version follows the faults, of which there are then none by default. */
  readonly upgradeTo?: string | undefined;
  readonly nodes?: number | undefined;
}
