// The corrected rabbitmq.conf. It is written from the settings that were read, so it has none of the comments.
import type { Conf } from '../../../base/conf.js';
import { mayBeSecretSetting } from '../../../base/secrets/find.js';
import type { Broker } from '../../../definitions/model/broker.js';
import { isMirroring } from '../../../definitions/model/keys.js';
import { policyProblem, without } from '../../../definitions/model/policies.js';
import { isMirrored, typeNamed } from '../../../definitions/model/queue.js';
import { isKnown } from '../../../definitions/model/setting-names.js';
import {
  BEARING,
  bootProblem,
  connectProblem,
  defaultPolicies,
  settingOf,
} from '../../../definitions/model/settings.js';
import { AMQP_1_0_PLUGIN, BREAKING, crosses, permitKey } from '../../../rabbitmq/breaking.js';
import { isFrom } from '../../../rabbitmq/versions.js';

export interface CorrectedSettings {
  readonly text: string;
  /** The settings that a newer version does not boot with, as a rabbitmq.conf with no value that could be a secret. */
  readonly removedText: string;
  /** Each says what was done, to which setting, and why. */
  readonly changes: readonly string[];
  /** The keys that it lacks. */
  readonly removed: ReadonlySet<string>;
  /** The keys that it adds or changes, so that a limit stays as it is today. */
  readonly kept: ReadonlyMap<string, number>;
  /** What its owner must put back before the file is used. */
  readonly withheld: readonly string[];
}

const TRANSIENT = permitKey(BREAKING.transientQueues.feature);
const LOCATOR = permitKey(BREAKING.masterLocator.feature);
const OLD_ADDRESS = permitKey(BREAKING.addressV1.feature);

/** The settings for the deprecated features that 4.3 denies by default, and what asks for each. */
export const PERMITS = {
  [TRANSIENT]: 'a shared non-durable queue',
  [LOCATOR]: 'a queue with "x-queue-master-locator"',
  [OLD_ADDRESS]: 'a link to an AMQP 1.0 address of version 1',
};

export function permitsFor({ queues, plugins }: Broker, version: string): string[] {
  const all = isFrom(version, '4.3') ? [...queues.values()] : [];
  return [
    ...(all.some(({ durable }) => !durable) ? [TRANSIENT] : []),
    ...(all.some((queue) => 'x-queue-master-locator' in queue.arguments) ? [LOCATOR] : []),
    ...(isFrom(version, '4.3') && plugins?.includes(AMQP_1_0_PLUGIN) ? [OLD_ADDRESS] : []),
  ];
}

/** A default policy that has nothing left without its mirroring must go as a whole. */
function defaultPolicyProblem(key: string, conf: Conf, version: string): string | undefined {
  const [, name] = /^default_policies\.operator\.([^.]+)\./.exec(key) ?? [];
  const policy = name === undefined ? undefined : defaultPolicies(conf).find((each) => each.name === name);
  if (!policy) return undefined;
  if (/\.ha_\w+$/.test(key)) return 'mirroring is gone from 4.0 on';
  const problem = policyProblem({ ...policy, definition: without(policy.definition, isMirroring) }, version, conf);
  return problem && `its policy would be refused, since ${problem}`;
}

/** With it, an application can go on declaring a queue as it did while that was a classic one. */
const RELAXED = 'quorum_queue.property_equivalence.relaxed_checks_on_redeclaration';

export function isClassicByDefault({ conf }: Broker): boolean {
  return typeNamed(settingOf(conf, 'default_queue_type') ?? 'classic') === 'classic';
}

const MIB = 2 ** 20;
/** The protocol's own limit. */
const LARGEST_MQTT_PACKET = 256 * MIB - 1;

/** 4.0 lowers the default size of a message from 128 to 16 MiB, and 4.1 that of an MQTT packet. */
function sizesToKeep({ version, conf, plugins }: Broker, target: string): Map<string, number> {
  const { messageSize, mqttPacketSize } = BREAKING;
  const sizes = new Map<string, number>();
  if (crosses(version, target, messageSize.since) && !conf.settings.has(messageSize.setting))
    sizes.set(messageSize.setting, 128 * MIB);
  const message = sizes.get(messageSize.setting) ?? Number(settingOf(conf, messageSize.setting) ?? 16 * MIB);
  const packet = settingOf(conf, mqttPacketSize.setting);
  // From 4.1 on, the plugin does not start if its limit is above that of a message.
  const hasMqtt =
    plugins?.some((name) => name.endsWith('_mqtt')) ??
    (message < 16 * MIB || [...conf.settings.keys()].some((key) => key.startsWith('mqtt.')));
  if (hasMqtt && crosses(version, target, mqttPacketSize.since) && (packet === undefined || Number(packet) > message))
    sizes.set(mqttPacketSize.setting, Math.min(message, LARGEST_MQTT_PACKET));
  return sizes;
}

/** `versions` are those on which the file must boot, with the target last. */
export function correctSettings(from: Broker, versions: readonly string[]): CorrectedSettings {
  const { conf } = from;
  const target = versions.at(-1) as string;
  const lines = [`# The settings for RabbitMQ ${target}. runbook.md says when to install them.`];
  const removed = ['# What the plan took out of rabbitmq.conf. A rehearsal takes the nodes to have these at first.'];
  const changes: string[] = [];
  const withheld = conf.includes.map(({ line }) => `the "include" on line ${line}`);
  const relaxes = settingOf(conf, RELAXED) !== 'true' && [...from.queues.values()].some(isMirrored);
  const [kept, gone] = [sizesToKeep(from, target), new Set<string>()];
  for (const [key, setting] of conf.settings) {
    if ((relaxes && key === RELAXED) || kept.has(key)) continue;
    const { value, line } = setting;
    const problem = versions.map((version) => bootProblem(key, setting, version, conf)).find(Boolean);
    const outdated = defaultPolicyProblem(key, conf, target) ?? connectProblem(key, setting, target);
    if ((problem ?? outdated) || !isKnown(key)) gone.add(key);
    if (problem ?? outdated) {
      changes.push(`${key} is removed: ${problem ?? outdated}.`);
      lines.push(`# ${key} is removed: ${problem ?? outdated}.`);
      // A setting that stops a boot today cannot be among those that production runs with.
      if (problem && !bootProblem(key, setting, from.version, conf))
        removed.push(`${key} = ${BEARING.has(key) ? value : 'withheld'}`);
    } else if (!isKnown(key)) {
      // A stray line of a key or a password can look like a setting, so the line is named and never quoted.
      changes.push(
        `Line ${line} is removed: no version knows that setting. Put it back if it is a third party's plugin's.`,
      );
    } else if (mayBeSecretSetting(key, value)) {
      withheld.push(key);
      lines.push(`# ${key} is withheld, since it could hold a secret: copy line ${line} of your own file here.`);
    } else lines.push(`${key} = ${/#|^[\s']|\s$|^$/.test(value) ? `'${value}'` : value}`);
  }
  if (relaxes) {
    lines.push(`${RELAXED} = true`);
    changes.push(
      `${RELAXED} = true is added. Remove it when every application declares its moved queues as quorum queues.`,
    );
  }
  for (const [key, bytes] of kept) {
    lines.push(`${key} = ${bytes}`);
    changes.push(`${key} = ${bytes} is set, so that ${target} takes the messages that your cluster takes today.`);
  }
  for (const key of permitsFor(from, target)) {
    if (conf.settings.has(key)) continue;
    lines.push(`${key} = true`);
    changes.push(`${key} = true is added. Remove it when no application declares ${PERMITS[key]} any more.`);
  }
  return {
    text: `${lines.join('\n')}\n`,
    removedText: `${removed.join('\n')}\n`,
    changes,
    removed: gone,
    kept,
    withheld,
  };
}
