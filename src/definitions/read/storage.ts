// Whether a broker's data folders outlive its container.

import {
  CHANGING,
  type Container,
  isWithin,
  LAYOUTS,
  type Maker,
  type Mount,
  mountOver,
  tidyPath,
  variableOf,
} from './container.js';
import { READ_ONLY } from './harmless.js';
import { makerOf } from './images.js';
import { noStorage, type Part, unreadable, type Volatility } from './parts.js';

export interface DataFolder {
  readonly folder: string;
  readonly mount: Mount;
}

interface Storage {
  readonly doubt?: Part;
  /** Empty unless all of it is kept. */
  readonly data: readonly DataFolder[];
  readonly lost?: Volatility;
}

/** Where the link that is Bitnami's data folder leads, in older images and in newer ones. */
const LINKED = ['/var/lib/rabbitmq/mnesia', '/opt/bitnami/rabbitmq/.rabbitmq/mnesia'];

/** A volume above Bitnami's data folder gets a copy of the link, and none of the data. */
function behindLink({ at, copiesImage }: Mount, { image, mounts }: Container): Storage {
  const { data } = LAYOUTS.bitnami;
  const why = `Docker copies the image's ${data}, a link that leads out of this volume, into it`;
  const isSure =
    copiesImage === 'surely' && makerOf(image.value) && !LINKED.some((path) => mountOver(path, mounts)?.isKept);
  return isSure
    ? { data: [], lost: noStorage(at, `${why}: mount the volume at that folder itself`) }
    : {
        data: [],
        doubt: unreadable(at, `if it is empty, ${why}: mount the volume at that folder itself, or waive this`),
      };
}

export function storageOf(container: Container, maker: Maker, name: string, isOpen: boolean): Storage {
  const { at, mayHaveOtherMounts } = container;
  const { volumes, data } = LAYOUTS[maker];
  const base = (maker === 'official' && variableOf(container, 'MNESIA_BASE')?.value) || data;
  const own = variableOf(container, 'MNESIA_DIR')?.value ?? `${base}/${name}`;
  const others = ['QUORUM_DIR', 'STREAM_DIR'].flatMap((each) => variableOf(container, each)?.value ?? []);
  if (mayHaveOtherMounts) return { data: [] };
  const folders = [own, ...others].map(tidyPath);
  // Docker and containerd put a throwaway folder on each volume that the image declares, over any mount above it.
  const declared = volumes.map((target): Mount => ({ at, target, isKept: false, files: () => [] }));
  const mounts = [...container.mounts, ...declared];
  const other = mounts.find(({ isKept, isWorthReading, doubt }) => isKept && !isWorthReading && doubt !== READ_ONLY);
  if (isOpen && other && !mountOver(own, mounts)?.isKept) {
    const cause =
      'the data is lost with the container, unless what was not read moves it into this volume: if it does, waive this';
    return { data: [], doubt: unreadable(other.at, cause) };
  }
  const isGuessed = !makerOf(container.image.value) && own === `${data}/${name}`;
  if (isGuessed && other && !mountOver(own, container.mounts)) {
    const cause = 'the lab does not know where this image keeps its data: if that is in this volume, waive this';
    return { data: [], doubt: unreadable(other.at, cause) };
  }
  // A mount inside a data folder has a part of the data, such as the quorum queues.
  const inner = container.mounts.map(({ target }) => target).filter((target) => isWithin(target, tidyPath(own)));
  const kept: DataFolder[] = [];
  for (const folder of new Set([...folders, ...inner])) {
    const mount = mountOver(folder, mounts);
    const image = makerOf(container.image.value) ? 'this image keeps' : 'the lab assumes to be';
    const where = folder === folders[0] && own.startsWith(`${data}/`) ? `, which ${image} in ${data}` : '';
    if (!mount?.isKept)
      return {
        data: [],
        lost: noStorage(mount?.at ?? at, `nothing that outlives the container is mounted for its data${where}`),
      };
    if (maker === 'bitnami' && mount.copiesImage && isWithin(folder, data) && !isWithin(mount.target, data))
      return behindLink(mount, container);
    if (folder.includes(CHANGING) && !name.includes(CHANGING))
      return { data: [], lost: noStorage(mount.at, 'each new container gets a data folder of another name') };
    kept.push({ folder, mount });
  }
  return { data: kept };
}
