// A plan carries its own move.erl and data-folder.sh, and may be rehearsed by a later version whose programs differ.
import { createHash } from 'node:crypto';

/** The SHA-256 of each program that any version writes. Add a line when one changes, and remove none that was released. */
const DIGESTS = new Map([
  ['30abf3e0ddbdeb5670c5935aaddcd36de17a8d9473306258188af43baf46450d', 'move.erl'],
  ['d4ea78904d83ee3265c7658b3d3873151e0ed23322e441fad227663880f7dbce', 'move.erl'],
  ['6ba6dffc7fdf5d0546a98a3706a12b5c5f8142ed30b87f1d38187259606d6015', 'data-folder.sh'],
  ['5c4d59154af1ad1e6a6603d035fca9e776815d5a3a62d6e1fb37a5e047e4ee74', 'data-folder.sh'],
]);

export function isKnownProgram(name: string, text: string): boolean {
  return DIGESTS.get(createHash('sha256').update(text).digest('hex')) === name;
}
