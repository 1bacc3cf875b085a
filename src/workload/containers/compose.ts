// Turns a team's Compose project into one that shares nothing with it, and has the lab in place of its broker.
import { z } from 'zod';
import { EnvironmentError } from '../../base/errors.js';
import { listed } from '../../base/formatting.js';
import type { RestartPolicy } from '../../base/life.js';
import { statOf } from '../../base/text-file.js';
import { isBrokerImage } from '../../definitions/read/images.js';
import { LOOPBACK } from '../../scenario/endpoint.js';
import { isAddress } from '../inherited.js';
import { amqpUrlIn, hostsIn, type Placing, redirected, STATE_FOLDER, targetOf, unpublished } from './placing.js';

const BROKERS_NAME = /^(rabbit[-_]?(mq)?|rmq|lavinmq)([-_]?(node|server|broker))?[-_]?\d*$/i;
const BROKERS_FOLDER = /^\/(var\/lib|etc|bitnami)\/rabbitmq/;
const BROKERS_VARIABLE = /^RABBITMQ_(ERLANG_COOKIE|NODENAME)$/;
/** Where images keep a database's files. */
const DATA_FOLDER = /^\/(var\/lib\/|var\/opt\/mssql|bitnami\/|usr\/share\/\w+search\/data|data(\/|$))/;
/** A socket takes commands even if it is mounted read-only. */
const ENGINES_SOCKET = /(^\/(var\/)?run|(docker|podman|containerd)[\w.-]*\.sock)\/?$/;
const NETWORK = 'quorum-lab';

const texts = z.array(z.string()).default([]);
const byName = <Value extends z.ZodType>(value: Value) => z.record(z.string(), value).default({});
const labels = byName(z.string());

/** What `compose config` prints, as far as the lab changes it. */
const serviceSchema = z.looseObject({
  image: z.string().optional(),
  build: z.looseObject({ labels }).optional(),
  container_name: z.string().optional(),
  hostname: z.string().optional(),
  environment: byName(z.string().nullable()),
  depends_on: byName(z.looseObject({ condition: z.string().optional() })),
  links: texts,
  extra_hosts: texts,
  expose: z.array(z.coerce.string()).default([]),
  labels,
  network_mode: z.string().optional(),
  networks: byName(z.looseObject({ aliases: texts }).nullable()),
  ports: z
    .array(z.object({ target: z.number(), published: z.coerce.string().default(''), protocol: z.string().optional() }))
    .default([]),
  volumes: z.array(z.looseObject({ type: z.string(), source: z.string().optional(), target: z.string() })).default([]),
  restart: z.string().optional(),
  deploy: z.looseObject({ restart_policy: z.object({ condition: z.string().optional() }).optional() }).optional(),
});
const projectSchema = z.looseObject({
  services: byName(serviceSchema),
  networks: byName(z.object({ internal: z.boolean().optional() }).nullable()),
  volumes: byName(z.unknown()),
});

type Service = z.output<typeof serviceSchema>;

export function policyOf(given: string | undefined): RestartPolicy {
  if (given?.startsWith('on-failure')) return 'on-failure';
  return ['always', 'unless-stopped', 'any'].includes(given ?? '') ? 'always' : 'never';
}

function mapValues<From, To>(map: Record<string, From>, to: (value: From, name: string) => To): Record<string, To> {
  return Object.fromEntries(Object.entries(map).map(([name, value]) => [name, to(value, name)]));
}

/** Compose would read a `$` as the beginning of a variable. */
function literally(values: Record<string, string>): Record<string, string> {
  return mapValues(values, (value) => value.replaceAll('$', '$$$$'));
}

function isBroker(
  name: string,
  { image, ports, expose, volumes, environment }: Service,
  all: readonly Service[],
): boolean {
  const values = all.flatMap((each) => Object.values(each.environment));
  return (
    values.some((value) => amqpUrlIn(value ?? '')?.host === name) ||
    isBrokerImage(image) ||
    BROKERS_NAME.test(name) ||
    [...ports.map(({ target }) => String(target)), ...expose].some((port) => /^567[12]\b/.test(port)) ||
    volumes.some(({ target }) => BROKERS_FOLDER.test(target)) ||
    Object.keys(environment).some((each) => BROKERS_VARIABLE.test(each))
  );
}

/** The first of its keys that reaches beyond the project. */
function outreachOf(service: Service): string | undefined {
  const keys = ['network_mode', 'pid', 'ipc', 'volumes_from'].filter((key) =>
    [service[key]].flat().some((each) => String(each).startsWith('container:')),
  );
  // Any other mode is the machine's network, or the name of one that exists already.
  if (!/^(bridge$|none$|service:)/.test(service.network_mode ?? 'bridge')) keys.push('network_mode');
  keys.push(...['pid', 'ipc'].filter((key) => service[key] === 'host'));
  keys.push(...['use_api_socket', 'privileged'].filter((key) => service[key] === true));
  if (service.volumes.some(({ type, source = '' }) => type === 'bind' && ENGINES_SOCKET.test(source)))
    keys.push('volumes');
  return [...keys, ...['external_links', 'provider', 'devices'].filter((key) => service[key] !== undefined)][0];
}

/** The team's files stay as they are: a database gets an empty volume in place of its folder, and the rest is read-only. */
function placeMount(mount: Service['volumes'][number]): object {
  if (mount.type !== 'bind') return mount;
  const source = statOf((mount.source ?? '').replaceAll('$$', '$'));
  const isData = !source || (source.isDirectory() && DATA_FOLDER.test(mount.target));
  return isData && mount.read_only !== true ? { type: 'volume', target: mount.target } : { ...mount, read_only: true };
}

export class ComposeProject {
  /** The services that the lab stands in for, and every name under which they were found. */
  readonly brokers: string[];
  readonly brokerHosts: string[];
  /** The services that are judged: the lab ends and restarts them, and notices their exits. */
  readonly judged: string[];
  readonly #project: z.output<typeof projectSchema>;
  readonly #services: Record<string, Service>;
  /** Those that get the lab's variables, which are the judged ones and jobs such as one that declares the queues. */
  readonly #clients: string[];

  /** `named` are services that are judged even if the file does not show that they use a broker. */
  constructor(resolved: unknown, named: readonly string[]) {
    this.#project = projectSchema.parse(resolved);
    const all = Object.entries(this.#project.services);
    const brokers = all.filter(
      ([name, service]) => !named.includes(name) && isBroker(name, service, Object.values(this.#project.services)),
    );
    const others = all.filter((each) => !brokers.includes(each));
    this.brokers = brokers.map(([name]) => name);
    this.#services = Object.fromEntries(others);
    const links = others.flatMap(([, each]) => each.links.map((link) => link.split(':')));
    const hosts = brokers.flatMap(([name, { container_name, hostname, networks }]) => [
      ...[name, container_name ?? name, hostname ?? name],
      ...Object.values(networks).flatMap((each) => each?.aliases ?? []),
      ...links.flatMap(([to, alias]) => (to === name ? (alias ?? []) : [])),
    ]);
    this.brokerHosts = [...new Set(hosts)];

    for (const [name, service] of others) {
      const key = outreachOf(service);
      if (key !== undefined)
        throw new EnvironmentError(
          `the "${key}" of the service ${name} reaches beyond its project, and the lab touches only what it has made: take that key out in a second Compose file`,
        );
    }
    const isClient = ([name, { depends_on, environment }]: [string, Service]): boolean =>
      others.length === 1 ||
      named.includes(name) ||
      Object.keys(depends_on).some((each) => this.brokers.includes(each)) ||
      Object.entries(environment).some(
        ([variable, value]) =>
          isAddress(variable, value || 'unset') || hostsIn(value ?? '').some((each) => hosts.includes(each)),
      );
    this.#clients = others.filter(isClient).map(([name]) => name);
    const isJob = (name: string): boolean =>
      others.some(([, { depends_on }]) => depends_on[name]?.condition === 'service_completed_successfully');
    this.judged = this.#clients.filter((name) => !isJob(name));
    if (this.judged.length === 0)
      throw new EnvironmentError(
        `no service of the Compose project shows that it uses a broker: name the one to judge (there ${others.length > 0 ? `are ${listed(Object.keys(this.#services))}` : 'is only a broker'})`,
      );
  }

  /** The services that only run, such as a database. */
  get others(): string[] {
    return Object.keys(this.#services).filter((name) => !this.judged.includes(name));
  }

  restartOf(name: string): RestartPolicy {
    const { restart, deploy } = this.#services[name] as Service;
    return policyOf(deploy?.restart_policy ? (deploy.restart_policy.condition ?? 'any') : restart);
  }

  /** The project to run, and the variables that were held back from it. */
  place(placing: Placing): { project: object; heldBack: string[] } {
    const { id, http, url } = placing;
    const marks = literally(placing.labels);
    const all = Object.entries(this.#services);
    const heldBack = new Set<string>();
    // An image is built under a name of the lab's, since the team's tag may be the one that it deploys.
    const built = new Map(all.flatMap(([name, { build, image }]) => (build && image ? [[image, name]] : [])));
    const imageOf = (name: string): string => `${id}-${name}`.toLowerCase();
    const targetIn = ({ ports }: Service): number | undefined => {
      const tcp = ports.filter(({ protocol = 'tcp' }) => protocol === 'tcp');
      return (
        http &&
        targetOf(
          http.port,
          tcp.map(({ published, target }) => [published, String(target)] as const),
        )
      );
    };
    if (http && all.every(([, service]) => targetIn(service) === undefined)) throw unpublished(http.port);
    const joining = this.#clients.map((name) => this.#services[name]?.network_mode?.split('service:')[1] ?? name);

    const services = mapValues(this.#services, (service, name) => {
      const { container_name, profiles: _, mac_address: __, build, deploy, network_mode, ...rest } = service;
      const [isClient, isJudged, target] = [
        this.#clients.includes(name),
        this.judged.includes(name),
        targetIn(service),
      ];
      const added = isClient ? placing.variablesFor(service.environment) : {};
      const environment = mapValues(service.environment, (value, variable) => {
        const given = value && redirected(variable, value, this.brokerHosts, url);
        if (given !== value && !given?.startsWith(url) && !(variable in added)) heldBack.add(variable);
        return given;
      });
      const own = network_mode === 'bridge' ? { default: null } : service.networks;
      const networks = {
        // A fixed address belongs to a subnet that the team's own project may hold.
        ...mapValues(own, (each) => ({ aliases: [...new Set([...(each?.aliases ?? []), container_name ?? name])] })),
        ...(joining.includes(name) && { [NETWORK]: {} }),
      };
      const builder = build ? name : built.get(service.image ?? '');
      return {
        ...rest,
        ...(builder !== undefined && { image: imageOf(builder), pull_policy: build ? 'build' : 'never' }),
        ...(build && {
          build: { ...build, tags: undefined, cache_to: undefined, labels: { ...build.labels, ...marks } },
        }),
        ...(network_mode && network_mode !== 'bridge' ? { network_mode, networks: undefined } : { networks }),
        environment: { ...environment, ...literally(added) },
        labels: { ...service.labels, ...marks },
        depends_on: Object.fromEntries(Object.entries(service.depends_on).filter(([to]) => to in this.#services)),
        links: service.links.filter((link) => (link.split(':')[0] as string) in this.#services),
        // Such an entry would come before the lab's own name for the broker.
        extra_hosts: service.extra_hosts.filter(
          (entry) => !this.brokerHosts.includes(entry.split(/[=:]/)[0] as string),
        ),
        ports: target === undefined ? [] : [`${LOOPBACK}:${http?.published}:${target}`],
        volumes: [
          ...service.volumes.map(placeMount),
          ...(isClient ? [{ type: 'volume', source: NETWORK, target: STATE_FOLDER }] : []),
        ],
        logging: { driver: 'json-file' },
        ...(isJudged
          ? { restart: 'no', tty: false, deploy: deploy && { ...deploy, restart_policy: undefined } }
          : { deploy }),
      };
    });
    const sandboxes = { [NETWORK]: { name: id, external: true } };
    const { networks, volumes } = this.#project;
    const project = {
      ...this.#project,
      name: id,
      services,
      // With no name, driver or subnet of their own, they are new, bridged and the lab's.
      networks: {
        ...mapValues({ default: null, ...networks }, (each: (typeof networks)[string]) => ({ ...each, labels: marks })),
        ...sandboxes,
      },
      volumes: { ...mapValues(volumes, () => ({ labels: marks })), ...sandboxes },
    };
    return { project, heldBack: [...heldBack].sort() };
  }
}
