// Reads the kubectl lines of a runbook as what they do to the brokers. No line is run, so none reaches the user's cluster.
import { isDeepStrictEqual, parseArgs } from 'node:util';
import { messageOf } from '../../../../base/errors.js';
import { versionOfImage } from '../../../../definitions/read/images.js';
import { isVersion } from '../../../../rabbitmq/versions.js';
import { FILE_NAME } from '../../../../scenario/ctl.js';
import type { Refuse } from '../admit.js';
import { type DataCall, dataCommand } from '../data-folder.js';
import type { Flaws } from '../flaws.js';
import type { Production } from '../production.js';
import type { ReadAction } from '../read-runbook.js';
import type { Folder } from '../runbook.js';
import { type Action, type Command, FILES } from '../runbook.js';
import { callInJobs } from './jobs.js';
import {
  PAUSE_LABEL,
  partitionPatch,
  pathInPod,
  podOf,
  type Site,
  SKIP_LABEL,
  siteIn,
  TOPOLOGY_OPERATOR,
} from './site.js';
import { isTopologyList, QUEUES, RETAINS } from './topology.js';

const TEXT = { type: 'string' } as const;
const OPTIONS = {
  ...{ context: TEXT, for: TEXT, timeout: TEXT, type: TEXT, replicas: TEXT, 'grace-period': TEXT },
  overwrite: { type: 'boolean' },
  'ignore-not-found': { type: 'boolean' },
  namespace: { ...TEXT, short: 'n' },
  container: { ...TEXT, short: 'c' },
  filename: { ...TEXT, short: 'f' },
  patch: { ...TEXT, short: 'p' },
  selector: { ...TEXT, short: 'l' },
} as const;

/** The lines that are about the topology operator or its resources, by their verb and what follows it. */
const TOPOLOGY =
  /^(apply|(get|describe|wait|patch|delete) (queues|(operator)?policies)\.rabbitmq\.com( [^/]+)?|(scale|rollout status|wait pod) \S+[/=]messaging-topology-operator)$/;

interface Line {
  readonly number: number;
  readonly verb: string;
  readonly operands: readonly string[];
  readonly flags: Readonly<Partial<Record<keyof typeof OPTIONS, string | boolean>>>;
  /** What follows "--". */
  readonly run: readonly string[];
  readonly until: Command['until'];
  readonly refuse: Refuse;
}

function lineOf({ words, until, line }: Command & { line: number }, refuse: Refuse): Line {
  const end = words.includes('--') ? words.indexOf('--') : words.length;
  const parse = () => {
    try {
      return parseArgs({ args: words.slice(1, end), options: OPTIONS, allowPositionals: true });
    } catch (error) {
      return refuse(`a rehearsal cannot read this: ${messageOf(error).split('. ')[0]}`);
    }
  };
  const { values: flags, positionals } = parse();
  const [verb = '', ...operands] = positionals;
  return { number: line, verb, operands, flags, run: words.slice(end + 1), until, refuse };
}

/** What a line has begun, and a later one must wait for. */
const WAITS = {
  rollout: 'the new pod is ready: put "kubectl rollout status" before this',
  start: 'the pods are ready: put a "kubectl wait" for the ready replicas before this',
  stop: 'the pods are gone: put a "kubectl delete pod" of them all before this',
  jobs: 'the Jobs are complete: put a "kubectl wait" for them before this',
} as const;

/** Is given each action of a runbook, in order. */
export class Kubectl {
  /** What the runbook has, and no rehearsal can try. */
  readonly notJudged = new Set<string>();
  /** Some pod is replaced with the operator's hook turned off. */
  skipsHook = false;
  #site: Site | undefined;
  readonly #nodes: number;
  /** The version that each pod has, and that in the StatefulSet's template. */
  readonly #versions: string[];
  #template: string;
  #partition = 0;
  #isPaused = false;
  #isStopped = false;
  #isParallel = false;
  #areAllSkipping = false;
  #isTopologyPaused = false;
  #awaited: { what: keyof typeof WAITS; line: number } | undefined;
  readonly #files = new Map<string, string>();
  readonly #first: { context?: Line; namespace?: Line } = {};
  readonly #retained = new Set<string>();

  constructor(
    { cluster }: Production,
    private readonly folder: Folder,
    private readonly flaws: Flaws,
  ) {
    this.#nodes = cluster.nodes;
    this.#template = cluster.rabbitmq;
    this.#versions = Array.from({ length: cluster.nodes }, () => cluster.rabbitmq);
  }

  /** Undefined until a line has named kubectl. */
  get site(): Site | undefined {
    return this.#site;
  }

  get #place(): Site {
    this.#site ??= siteIn(this.folder.read(FILES.site), this.folder.pathOf(FILES.site));
    return this.#site;
  }

  /** It changes nothing, so it can be asked ahead of the line's turn. */
  dataCallIn(action: ReadAction, refuse: Refuse): DataCall | undefined {
    if (action.kind !== 'command' || action.words[0] !== 'kubectl') return undefined;
    const { verb, flags } = lineOf(action, refuse);
    return verb === 'create'
      ? callInJobs(this.#read(flags.filename, refuse), this.#place, this.#nodes, refuse)
      : undefined;
  }

  #read(name: unknown, refuse: Refuse): string {
    return FILE_NAME.test(String(name ?? ''))
      ? this.folder.read(String(name))
      : refuse("name one file in the plan's folder, with no path");
  }

  /** The plain actions that stand for this one. */
  translate(action: ReadAction, refuse: Refuse): Action[] {
    if (action.kind === 'command' && action.words[0] === 'kubectl') return this.#line(lineOf(action, refuse), action);
    if (!this.#site) return [action];
    this.#proceed(action.line);
    if (action.kind === 'startInParallel') this.#isParallel = true;
    if (action.kind === 'install' && this.#partition < this.#nodes)
      this.flaws.add(
        action.line,
        `new settings can restart every pod with no check between: set the partition to ${this.#nodes} first`,
      );
    if (action.kind === 'stop' && this.#site.hasTopologyOperator && !this.#isTopologyPaused)
      this.flaws.add(
        action.line,
        'the topology operator runs during this move, and could declare a queue or start a shovel in the middle of it',
      );
    return [action];
  }

  end(): void {
    if (this.#isPaused || this.#isTopologyPaused) this.flaws.found.push('An operator is paused, and never let go on.');
  }

  /** The lab's steps end when their work is done, and kubectl's do not. */
  #proceed(line: number): void {
    if (this.#awaited) this.flaws.add(line, `line ${this.#awaited.line} returns before ${WAITS[this.#awaited.what]}`);
    this.#awaited = undefined;
  }

  #done(what: keyof typeof WAITS): [] {
    if (this.#awaited?.what === what) this.#awaited = undefined;
    return [];
  }

  #node(pod: string | undefined, { refuse }: Line): number {
    const node =
      this.#versions.findIndex((_, index) => podOf(this.#place, index + 1) === pod?.replace(/^pod\//, '')) + 1;
    return node || refuse(`${pod} is no pod of the StatefulSet ${this.#place.statefulSet}`);
  }

  /** The lab has one cluster, and lines that differ in these would reach two. */
  #requireSame(flag: 'context' | 'namespace', line: Line): void {
    this.#first[flag] ??= line;
    const { number, flags } = this.#first[flag];
    if (line.flags[flag] !== flags[flag])
      line.refuse(`this has another ${flag} than line ${number}: give all lines the same`);
  }

  #line(line: Line, action: ReadAction): Action[] {
    const { verb, operands, flags, refuse } = line;
    const { namespace, statefulSet, cluster, container } = this.#place;
    const [object = ''] = operands;
    this.#requireSame('context', line);
    if (TOPOLOGY.test([verb, ...operands, ...(flags.selector ? [flags.selector] : [])].join(' ')))
      return this.#topology(line);
    if (namespace !== undefined && flags.namespace !== namespace)
      refuse(`the brokers are in the namespace ${namespace}: give "-n ${namespace}"`);
    this.#requireSame('namespace', line);
    if ((flags.container ?? container) !== container) refuse(`the broker's container is ${container}`);
    if (line.until && verb !== 'exec') refuse('a rehearsal can repeat only "kubectl exec"');
    this.notJudged.add(
      "Your pods' own probes, hooks, rights and images, and the kubectl lines themselves: the lab does their equivalent",
    );
    if (cluster) this.notJudged.add('What the cluster operator does with each change of the RabbitmqCluster');

    const set = `statefulset/${statefulSet}`;
    const owner = cluster ? `rabbitmqcluster/${cluster}` : set;
    if (verb === 'get' || verb === 'describe' || verb === 'logs') return [];
    if (verb === 'rollout' && operands.join(' ') === `status ${set}`) return this.#done('rollout');
    if (verb === 'wait' && flags.filename) return flags.for === 'condition=complete' ? this.#done('jobs') : [];
    if (verb === 'wait' && object === set)
      return flags.for === `jsonpath={.status.readyReplicas}=${this.#nodes}` ? this.#done('start') : [];
    if (verb === 'delete' && object === 'pod' && this.#isStopped)
      return new Set(operands.slice(1).map((pod) => this.#node(pod, line))).size === this.#nodes
        ? this.#done('stop')
        : [];
    this.#proceed(line.number);
    if (verb === 'exec') return [this.#exec(line)];
    if (verb === 'cp') return this.#copy(line);
    if (verb === 'label') return this.#label(line, owner);
    if (verb === 'patch' && object === owner) return this.#patch(line);
    if (verb === 'set' && !cluster && operands.slice(0, 2).join(' ') === `image ${set}`) return this.#setImage(line);
    if (verb === 'scale' && object === set) return this.#scale(line);
    if (verb === 'delete' && flags.filename) {
      // Only the Jobs may go that way: a Queue would take its messages along.
      callInJobs(this.#read(flags.filename, refuse), this.#place, this.#nodes, refuse);
      return [];
    }
    if (verb === 'delete' && object === 'pod' && operands.length === 2) {
      const node = this.#node(operands[1], line);
      this.#replaced(node, line);
      return [{ kind: 'restart', node }];
    }
    const call = this.dataCallIn(action, refuse);
    if (!call)
      return refuse(
        `a rehearsal cannot tell what this does to ${owner}. Put it in a block marked "text", and try it by hand`,
      );
    this.#awaited = { what: 'jobs', line: line.number };
    return [dataCommand(call)];
  }

  #topology({ number, verb, operands: [object, ...names], flags, refuse }: Line): [] {
    this.notJudged.add('What the topology operator does with its resources');
    if (verb === 'apply' && !isTopologyList(this.#read(flags.filename, refuse)))
      refuse('a rehearsal takes "kubectl apply" only of the plan\'s Queue and Policy resources');
    if (verb === 'scale' && object === TOPOLOGY_OPERATOR) this.#isTopologyPaused = flags.replicas === '0';
    else if (this.#isTopologyPaused && ['apply', 'patch', 'delete'].includes(verb))
      this.flaws.add(
        number,
        "Kubernetes refuses this while the topology operator is paused, since the operator's webhook does not answer",
      );
    if (object !== QUEUES) return [];
    const keys = names.map((name) => `${flags.namespace}/${name}`);
    if (verb === 'wait' && `--for=${flags.for}` === RETAINS) for (const key of keys) this.#retained.add(key);
    if (verb === 'delete' && (keys.length === 0 || keys.some((key) => !this.#retained.has(key))))
      this.flaws.add(
        number,
        'the topology operator deletes a queue with its resource, and its messages too: first check that its "deletionPolicy" is "retain"',
      );
    return [];
  }

  #exec(line: Line): Command {
    const node = this.#node(line.operands[0], line);
    const folder = pathInPod(this.#place, '');
    const words = line.run.map((word, index) => {
      const isFile = word.startsWith(folder) || /\.(json|erl)$/.test(word);
      if (line.run[index - 1] === 'export_definitions')
        this.#files.set(`${node} ${word}`, word.slice(word.lastIndexOf('/') + 1));
      const file = this.#files.get(`${node} ${word}`);
      const takesFiles = line.run.some((each) => /^(eval|import_definitions)$/.test(each));
      if (isFile && takesFiles && file === undefined)
        this.flaws.add(line.number, `${word} is not in the pod ${line.operands[0]}: put a "kubectl cp" before this`);
      return file ?? (isFile && takesFiles ? word.slice(word.lastIndexOf('/') + 1) : word);
    });
    return { kind: 'command', words, on: node, until: line.until };
  }

  #copy(line: Line): [] {
    const [from = '', to = ''] = line.operands;
    const [, pod, path] =
      /^([^:]+):(\/.*)$/.exec(to.includes(':') ? to : from) ?? line.refuse('copy one file to or from POD:/PATH');
    const key = `${this.#node(pod, line)} ${path}`;
    if (to.includes(':')) {
      this.#read(from, line.refuse);
      this.#files.set(key, from);
    } else if (!this.#files.has(key)) this.flaws.add(line.number, `no step before this one makes ${from}`);
    return [];
  }

  #label(line: Line, owner: string): Action[] {
    const { operands, flags, refuse } = line;
    const [object, label] = [operands[0], operands.at(-1)];
    if (object === 'pod' && label === SKIP_LABEL) {
      if (flags.selector) this.#areAllSkipping = true;
      else this.skipsHook = this.#node(operands[1], line) > 0;
      return [];
    }
    if (object !== owner || !this.#place.cluster || ![`${PAUSE_LABEL}=true`, `${PAUSE_LABEL}-`].includes(String(label)))
      return refuse(`a rehearsal knows only the labels ${PAUSE_LABEL} of ${owner}, and ${SKIP_LABEL} of its pods`);
    this.#isPaused = label !== `${PAUSE_LABEL}-`;
    return this.#isStopped && !this.#isPaused ? this.#start(line) : this.#roll(line);
  }

  #patch(line: Line): Action[] {
    const text = String(line.flags.patch);
    const [, ordinal] = /"partition": *(\d{1,3})/.exec(text) ?? [];
    const [, image] = /"image": *"([^"]*)"/.exec(text) ?? [];
    const known = ordinal ? partitionPatch(this.#place, Number(ordinal)) : this.#place.cluster && { spec: { image } };
    if (line.flags.type !== 'merge' || text.replace(/\s/g, '') !== JSON.stringify(known))
      line.refuse('a rehearsal knows only the patches of the partition and of the image, each as the plan writes it');
    if (ordinal) this.#partition = Number(ordinal);
    else this.#retag(image, line);
    return this.#roll(line);
  }

  #setImage(line: Line): Action[] {
    const { container, alike } = this.#place;
    const pairs = line.operands.slice(2).map((pair) => pair.split('='));
    const [image, other] = new Set(pairs.map(([, each]) => each));
    if (other || !isDeepStrictEqual(pairs.map(([name]) => name).sort(), [container, ...alike].sort()))
      line.refuse(`give one image to each of the containers ${[container, ...alike].join(', ')}`);
    this.#retag(image, line);
    return this.#roll(line);
  }

  #retag(image: string | undefined, { refuse }: Line): void {
    this.#template = versionOfImage(image) ?? refuse('the tag of this image must begin with its version');
  }

  #replaced(node: number, { number }: Line): void {
    for (const key of this.#files.keys()) if (key.startsWith(`${node} `)) this.#files.delete(key);
    this.#awaited = { what: 'rollout', line: number };
  }

  /** Kubernetes replaces each outdated pod from the last down to the partition. */
  #roll(line: Line): Action[] {
    if (this.#isPaused || this.#isStopped) return [];
    const turns: Action[] = [];
    for (let node = this.#nodes; node > this.#partition; node--) {
      const version = this.#versions[node - 1] as string;
      if (isVersion(version, this.#template) || isVersion(this.#template, version)) continue;
      this.#versions[node - 1] = this.#template;
      this.#replaced(node, line);
      turns.push({ kind: 'upgrade', node, to: this.#template });
    }
    return turns;
  }

  #scale(line: Line): Action[] {
    const { number, flags, refuse } = line;
    const { cluster } = this.#place;
    if (flags.replicas === String(this.#nodes) && !cluster) return this.#isStopped ? this.#start(line) : [];
    if (flags.replicas !== '0')
      refuse(
        `a rehearsal knows only a scale to 0${cluster ? ', which the operator undoes when it goes on' : ` and back to ${this.#nodes}`}`,
      );
    if (cluster && !this.#isPaused)
      this.flaws.add(number, 'the cluster operator is not paused, so it starts the pods again');
    if (cluster && !this.#areAllSkipping && this.#nodes > 1)
      this.flaws.add(number, `the operator's hook keeps the last pods from stopping: label them ${SKIP_LABEL} first`);
    [this.#isStopped, this.#areAllSkipping] = [true, false];
    this.#files.clear();
    this.#awaited = { what: 'stop', line: number };
    return [{ kind: 'stopNodes' }];
  }

  #start({ number }: Line): Action[] {
    if (this.#place.startsInOrder && !this.#isParallel)
      this.flaws.add(
        number,
        'the StatefulSet makes each pod only when the one before is ready, and the first waits for the others',
      );
    if (this.#partition > 0 && this.#versions.some((version) => version !== this.#template))
      this.flaws.add(number, 'the pods below the partition would not get the image: set it to 0 first');
    this.#isStopped = false;
    this.#versions.fill(this.#template);
    this.#awaited = { what: 'start', line: number };
    return [{ kind: 'startNodes', on: this.#template }];
  }
}
