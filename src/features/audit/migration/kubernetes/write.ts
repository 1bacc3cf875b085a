// Rewrites the stages of a plan for Kubernetes. read.ts reads each of these commands back.
import type { Audited } from '../../../../definitions/audit.js';
import { versionOfImage } from '../../../../definitions/read/images.js';
import type { StatedSet } from '../../../../definitions/read/parts.js';
import { isVersion } from '../../../../rabbitmq/versions.js';
import { type DataCall, dataCallIn } from '../data-folder.js';
import type { CorrectedDefinitions } from '../definitions.js';
import { type Action, type Command, FILES, type Paragraph, plainName, type Stage } from '../runbook.js';
import { jobsFor } from './jobs.js';
import { kubectl, PAUSE_LABEL, partitionPatch, pathInPod, podOf, type Site, SKIP_LABEL } from './site.js';
import { scaleTopologyOperator, Topology } from './topology.js';

const LONG = '--timeout=60m';

/** The team's image with another version in its tag. A digest and a build's number belong to the old one. */
export function imageFor(image: string | undefined, version: string): string {
  if (image === undefined) return `rabbitmq:${version}-management`;
  const own = versionOfImage(image);
  if (own !== undefined && (isVersion(own, version) || isVersion(version, own))) return image;
  const [, repository = '', tag = ''] = /^([^@]*?)(?::([^:/@]*))?(?:@.*)?$/s.exec(image) ?? [];
  const variant = tag.replace(/^(v?[\d.]+|latest)-?/, '').replace(/-?r\d+$/, '');
  return `${repository}:${version}${variant && `-${variant}`}`;
}

class Writer {
  readonly files: Record<string, object> = {};
  readonly topology: Topology;
  /** The files that each pod has been given in this stage or way back. */
  #copied = new Set<string>();
  /** What the paragraph that is being written must add to its text. */
  #notes = new Set<string>();
  #isParallel: boolean;
  /** The version of the latest copy, whose image the Jobs have. */
  #copiedOn: string;
  #version: string;
  readonly #nodes: number;
  readonly #hasHook: boolean;

  constructor(
    private readonly site: Site,
    private readonly set: StatedSet,
    audited: Audited,
    private readonly planFiles: ReadonlySet<string>,
  ) {
    this.topology = new Topology(site, audited);
    this.#isParallel = !site.startsInOrder;
    this.#hasHook = audited.deployment?.pods?.lacksHook === undefined;
    this.#nodes = audited.broker.nodes;
    this.#version = audited.broker.version;
    this.#copiedOn = this.#version;
  }

  #kubectl(...words: string[]): Command {
    return kubectl(this.site.namespace, ...words);
  }

  get #statefulSet(): string {
    return `statefulset/${this.site.statefulSet}`;
  }

  get #cluster(): string | undefined {
    return this.site.cluster && `rabbitmqcluster/${this.site.cluster}`;
  }

  get #every(): number[] {
    return Array.from({ length: this.#nodes }, (_, index) => index + 1);
  }

  #patch(patch: object): Command {
    return this.#kubectl('patch', this.#cluster ?? this.#statefulSet, '--type=merge', '-p', JSON.stringify(patch));
  }

  #await(path: string, value: number): Command {
    return this.#kubectl('wait', this.#statefulSet, `--for=jsonpath={${path}}=${value}`, LONG);
  }

  /** The operator passes a change on a moment later, and until then the rollout would look finished. */
  #partition(ordinal: number): Command[] {
    const passedOn = this.#cluster ? [this.#await('.spec.updateStrategy.rollingUpdate.partition', ordinal)] : [];
    return [this.#patch(partitionPatch(this.site, ordinal)), ...passedOn];
  }

  #image(version: string): Command {
    const image = imageFor(this.set.image, version);
    if (this.#cluster) return this.#patch({ spec: { image } });
    const containers = [this.site.container, ...this.site.alike].map((name) => `${name}=${image}`);
    return this.#kubectl('set', 'image', this.#statefulSet, ...containers);
  }

  #exec(action: Command): Command[] {
    const { on = 1, until } = action;
    const words = /^(eval|\w+_definitions)$/.test(action.words[1] ?? '') ? action.words.map(plainName) : action.words;
    const [, subcommand, exported = ''] = words;
    const container = `--container=${this.site.container}`;
    const isExport = subcommand === 'export_definitions';
    const files = words.filter((word) => this.planFiles.has(word));
    const run = words.map((word) =>
      files.includes(word) || (isExport && word === exported) ? pathInPod(this.site, word) : word,
    );
    const calls = (on === 'every' ? this.#every : [on]).flatMap((node) => {
      const pod = podOf(this.site, node);
      const remote = (file: string): string => `${pod}:${pathInPod(this.site, file)}`;
      const missing = files.filter((file) => !this.#copied.has(remote(file)));
      for (const file of missing) this.#copied.add(remote(file));
      return [
        ...missing.map((file) => this.#kubectl('cp', container, file, remote(file))),
        { ...this.#kubectl('exec', pod, container, '--', ...run), until },
        ...(isExport ? [this.#kubectl('cp', container, remote(exported), exported)] : []),
      ];
    });
    const resource = this.topology.forPolicy(words);
    if (resource.length > 0)
      this.#notes.add(
        'A policy that has a resource is changed there too, or the topology operator would undo the change.',
      );
    // The operator clears a policy whose resource is deleted, and rabbitmqctl fails on one that is gone.
    return subcommand?.startsWith('clear_') ? [...calls, ...resource] : [...resource, ...calls];
  }

  #jobs(call: DataCall): Command[] {
    if (call.verb === 'copy') this.#copiedOn = this.#version;
    const file = `${call.verb}-${call.name}.json`;
    this.files[file] = jobsFor(this.site, this.set, this.#nodes, call, imageFor(this.set.image, this.#copiedOn));
    this.#notes.add(
      `A Job runs ${FILES.dataScript} on each claim. If one fails, the wait does not end: read the log of its pod.`,
    );
    return [
      this.#kubectl('create', '-f', file),
      this.#kubectl('wait', '-f', file, '--for=condition=complete', LONG),
      this.#kubectl('delete', '-f', file),
    ];
  }

  #stop(): Command[] {
    const cluster = this.#cluster;
    if (cluster)
      this.#notes.add(
        'The operator is paused, or it would start the pods again, and their hook is told not to wait for a majority.',
      );
    const selector = `app.kubernetes.io/name=${this.site.cluster},app.kubernetes.io/component=rabbitmq`;
    return [
      ...(cluster
        ? [
            this.#kubectl('label', cluster, `${PAUSE_LABEL}=true`, '--overwrite'),
            this.#kubectl('label', 'pod', '-l', selector, SKIP_LABEL, '--overwrite'),
          ]
        : []),
      this.#kubectl('scale', this.#statefulSet, '--replicas=0'),
      this.#kubectl(
        'delete',
        'pod',
        ...this.#every.map((node) => podOf(this.site, node)),
        '--grace-period=300',
        '--ignore-not-found',
      ),
    ];
  }

  #start(on: string | undefined): Action[] {
    const parallel = this.#isParallel ? [] : [{ kind: 'startInParallel' } as const];
    if (!this.#isParallel)
      this.#notes.add(
        'Your StatefulSet starts its pods in order, so the first would wait for the others for ever. That field cannot be patched: delete the StatefulSet, which keeps its claims, and apply it with Parallel and no replicas.',
      );
    this.#isParallel = true;
    return [
      ...parallel,
      ...(on === undefined ? [] : [this.#image(on)]),
      this.#patch(partitionPatch(this.site, 0)),
      this.#cluster
        ? this.#kubectl('label', this.#cluster, `${PAUSE_LABEL}-`)
        : this.#kubectl('scale', this.#statefulSet, `--replicas=${this.#nodes}`),
      this.#await('.status.readyReplicas', this.#nodes),
    ];
  }

  /** With `isSpared`, the paragraph has waited until the queues can do without the node. */
  #turn(action: Extract<Action, { kind: 'upgrade' | 'restart' }>, isSpared: boolean): Command[] {
    const pod = podOf(this.site, action.node);
    const skips =
      this.#cluster && !isSpared && this.#nodes > 1
        ? [this.#kubectl('label', 'pod', pod, SKIP_LABEL, '--overwrite')]
        : [];
    const status = this.#kubectl('rollout', 'status', this.#statefulSet, LONG);
    if (action.kind === 'restart') return [...skips, this.#kubectl('delete', 'pod', pod), status];
    this.#version = action.to;
    const isFirst = action.node === this.#nodes;
    if (isFirst)
      this.#notes.add(
        'The partition holds every pod back while the image changes. Each turn then lowers it by one, and Kubernetes replaces that pod. Check that the image exists, and name an exact release.',
      );
    return [
      ...(isFirst ? [...this.#partition(this.#nodes), this.#image(action.to)] : []),
      ...skips,
      ...this.#partition(action.node - 1),
      status,
    ];
  }

  #action(action: Action, { actions }: Paragraph): Action[] {
    const isSpared = actions.some(
      (each) => each.kind === 'command' && each.words.includes('await_online_quorum_plus_one'),
    );
    if (['stopNodes', 'upgrade', 'restart'].includes(action.kind)) this.#copied.clear();
    switch (action.kind) {
      case 'command': {
        // A drain stops the node's members, which the hook's own wait for a majority would then count as missing.
        if (action.words.includes('drain') && (this.#cluster ? isSpared : this.#hasHook)) return [];
        const call = dataCallIn(action.words);
        return call ? this.#jobs(call) : this.#exec(action);
      }
      case 'stopNodes':
        return this.#stop();
      case 'startNodes':
        return this.#start(action.on);
      case 'upgrade':
      case 'restart':
        return this.#turn(action, isSpared);
      case 'install': {
        const place = this.#cluster
          ? 'spec.rabbitmq.additionalConfig of the RabbitmqCluster'
          : "the chart's values, with the present image and this partition";
        this.#notes.add(
          `${action.file === FILES.conf ? `Make the changes in ${place}` : 'Change the ConfigMap or Secret that has it'}. The partition keeps that from restarting the pods now.`,
        );
        return [...this.#partition(this.#nodes), action];
      }
      case 'emptyImport':
      case 'refillImport':
        this.#notes.add(
          'Change the ConfigMap or Secret that has it, and the manifests that it is made from. A running pod does not see that if it has the file through a subPath, an init container or its image. Then replace the pods one at a time, each only when every queue has a synchronised copy elsewhere.',
        );
        return [action];
      case 'stop':
      case 'start':
        if (!this.site.hasTopologyOperator) return [action];
        this.#notes.add(
          action.kind === 'stop'
            ? 'Pause the topology operator too. Meanwhile none of its resources can be changed, in any namespace.'
            : 'Let the topology operator go on.',
        );
        return action.kind === 'stop' ? [...scaleTopologyOperator(0), action] : [action, ...scaleTopologyOperator(1)];
      default:
        return [action];
    }
  }

  #paragraph(paragraph: Paragraph): Paragraph {
    this.#notes = new Set();
    const actions = paragraph.actions.flatMap((action) => this.#action(action, paragraph));
    return { text: [paragraph.text, ...this.#notes].join(' '), actions };
  }

  stage(stage: Stage): Stage {
    this.#copied = new Set();
    const forward = stage.parts.map((part) => this.#paragraph(part));
    const parts = forward.map((part, index) => {
      this.#copied = new Set();
      return { ...part, wayBack: stage.parts[index]?.wayBack?.map((each) => this.#paragraph(each)) };
    });
    return { ...stage, parts };
  }
}

/** `files` are those that the plain stages need. */
export function forKubernetes(
  site: Site,
  audited: Audited,
  corrected: CorrectedDefinitions,
  plain: readonly Stage[],
  files: readonly string[],
): { stages: Stage[]; files: Record<string, object> } {
  const writer = new Writer(site, audited.deployment?.statefulSet as StatedSet, audited, new Set(files));
  const stages = plain.map((stage) => writer.stage(stage));
  const queues = writer.topology.queueStages(corrected);
  if (queues) {
    const has = (kind: Action['kind']) => (stage: Stage) =>
      stage.parts.some(({ actions }) => actions.some((each) => each.kind === kind));
    // The stage after the last move ends mirroring, and until then a move can be undone.
    stages.splice(plain.findLastIndex(has('stop')) + 2, 0, queues.adopt);
    stages.splice(plain.findIndex(has('stop')), 0, queues.release);
  }
  return { stages, files: { [FILES.site]: site, ...writer.files, ...writer.topology.files } };
}
