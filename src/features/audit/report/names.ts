import { figure, listed } from '../../../base/formatting.js';

/** The first `most` of the things by name, and how many more there are. */
export function namesOf(things: readonly { vhost: string | null; name: string }[], most: number): string {
  const places = new Set(things.map(({ vhost }) => vhost));
  const placeOf = ({ vhost, name }: (typeof things)[number]): string =>
    vhost === null || vhost === '/' || vhost === name ? '' : ` (in ${vhost})`;
  const shown = things.slice(0, most);
  const names = shown.map((thing) => thing.name + (places.size > 1 ? placeOf(thing) : ''));
  const last = things.length > most ? `${figure(things.length - most)} more` : names.pop();
  const place = places.size === 1 ? (shown.map(placeOf).find(Boolean) ?? '') : '';
  return listed([names.join(', '), last ?? ''].filter(Boolean)) + place;
}
