// What can undo the storage of a workload whose data is on a volume.

import { isDeepStrictEqual } from 'node:util';
import { placeName } from '../../base/place.js';
import type { Field } from '../../base/read/yaml.js';
import type { BrokerNode } from './broker-node.js';
import { CHANGING } from './container.js';
import { doubtsOfHooks, SHARED_FOLDER } from './harmless.js';
import { type Part, unreadable } from './parts.js';
import { containersIn, doubtsOfClaims, doubtsOfSurge, doubtsOfWriters, MACHINE } from './pod-surroundings.js';
import { isSame, nameOf, podOf } from './resource.js';
import type { DataFolder } from './storage.js';
import type { Stores } from './stores.js';

const ONE_CLAIM =
  'several pods keep their data on one claim, which few volumes allow and which is lost for all at once: use "volumeClaimTemplates", or waive this';
/** What is kept only while the pod stays on its machine. */
export function boundToMachine(pod: Field, { name, data, keeps = {} }: BrokerNode): Part[] {
  const paths = pod
    .get('volumes')
    .items()
    .filter((each) => each.has('hostPath'));
  const isOnPath = paths.some(({ at }) => isDeepStrictEqual(at, keeps.storage));
  const bound = [
    ['a hostPath', isOnPath && keeps.storage],
    ['a folder that is named after the machine', data.some(({ folder }) => folder.includes(MACHINE)) && keeps.storage],
    ["a name that is the machine's", name?.includes(MACHINE) && keeps.hostname],
  ] as const;
  return bound.flatMap(([what, at]) =>
    at ? unreadable(at, `${what} is kept only while the pod stays on its machine: if it must, waive this`) : [],
  );
}

/** The names of the data's claims that are not among the files. */
export function absentClaims(workload: Field, { data }: BrokerNode, stores: Stores): Field[] {
  return podOf(workload)
    .get('volumes')
    .items()
    .filter((each) => data.some(({ mount }) => isDeepStrictEqual(mount.at, each.at)))
    .map((each) => each.get('persistentVolumeClaim', 'claimName'))
    .filter((name) => name.isSet && stores.named('PersistentVolumeClaim', name, workload).length === 0);
}

/** A claim is often made apart from the workload. But one that seems meant for it shows a mistake. */
export function readAbsentClaim(name: Field, workload: Field, stores: Stores): Part {
  if (!stores.hasSpareClaim() && !stores.isElsewhere('PersistentVolumeClaim', name, workload))
    return {
      note: `The claim at ${placeName(name.at)} is not among the files. It is assumed to exist, and to keep its files.`,
    };
  const cause =
    'the files lack this claim, and have one that no pod gets: correct its name or namespace, or if it is made apart, waive this';
  return unreadable(name.at, cause);
}

/** What else can write to the broker's data, or may not keep it. */
export function doubtsOfData(workload: Field, broker: Field, { data }: BrokerNode, stores: Stores): Part[] {
  const pod = podOf(workload);
  const names = data.map(({ mount }) => mount.source?.split('/')[0]);
  const isData = (name: Field): boolean => names.includes(name.text());
  const templates = workload
    .get('spec', 'volumeClaimTemplates')
    .items()
    .filter((each) => isData(each.get('metadata', 'name')));
  const claims = pod
    .get('volumes')
    .items()
    .filter((each) => isData(each.get('name')))
    .flatMap((each) => stores.named('PersistentVolumeClaim', each.get('persistentVolumeClaim', 'claimName'), workload));
  const claimOf = (volume: Field): string | undefined => volume.get('persistentVolumeClaim', 'claimName').text();
  const named = pod
    .get('volumes')
    .items()
    .filter((each) => isData(each.get('name')))
    .map(claimOf);
  const made = templates.map((each) => `${nameOf(each).name}-${nameOf(workload).name}-`);
  const isDataClaim = (name?: string): boolean =>
    name !== undefined && (named.includes(name) || made.includes(name.replace(/\d+$/, '')));
  /** Another workload, such as a CronJob, that mounts the broker's claim. One of its name is of another environment. */
  const doubtsOfOutsider = (other: Field): Part[] => {
    const isBeside = isSame({ ...nameOf(other), name: nameOf(workload).name }, nameOf(workload));
    if (
      !isBeside ||
      (nameOf(other).name === nameOf(workload).name && other.get('kind').value === workload.get('kind').value)
    )
      return [];
    const volumes = podOf(other)
      .get('volumes')
      .items()
      .filter((each) => isDataClaim(claimOf(each)) && each.get('persistentVolumeClaim', 'readOnly').value !== true);
    return volumes.length > 0
      ? doubtsOfWriters(
          containersIn(podOf(other)),
          volumes.map((each) => each.get('name').value),
        )
      : [];
  };
  const isOwn = ({ folder, mount }: DataFolder): boolean =>
    templates.some((each) => mount.source?.startsWith(`${nameOf(each).name}/`)) ||
    [CHANGING, MACHINE, `${nameOf(workload).name}-0`].some((each) => `${mount.source}${folder}`.includes(each));
  const isSeveral = Number(workload.get('spec', 'replicas').value) > 1;
  const shared = isSeveral ? data.filter((each) => !isOwn(each)) : [];
  const onOneClaim = pod
    .get('volumes')
    .items()
    .filter((each) => claimOf(each) && data.some(({ mount }) => isDeepStrictEqual(mount.at, each.at)));
  const others = containersIn(pod).filter(({ value }) => value !== broker.value);
  return [
    ...doubtsOfHooks(broker),
    ...doubtsOfWriters(others, names),
    ...stores.workloads.filter((each) => each !== workload).flatMap(doubtsOfOutsider),
    ...doubtsOfClaims([...templates, ...claims], stores.storage),
    ...(data.every(isOwn) ? [] : doubtsOfSurge(workload)),
    ...shared.map(({ mount }) => unreadable(mount.at, SHARED_FOLDER)),
    ...(isSeveral && shared.length === 0 ? onOneClaim.map(({ at }) => unreadable(at, ONE_CLAIM)) : []),
  ];
}
