// Reads the kubeconfig as kubectl does. The client library refuses a list that repeats a name or lacks a file.
import { delimiter, dirname, resolve } from 'node:path';
import { findHomeDir, KubeConfig } from '@kubernetes/client-node';
import { parse } from 'yaml';
import { z } from 'zod';
import { messageOf, UsageError } from '../../base/errors.js';
import { unknownName } from '../../base/formatting.js';
import { readText, statOf } from '../../base/text-file.js';
import { proxyFor } from './proxy.js';

const settings = z.record(z.string(), z.unknown()).nullish();
const entries = z.array(z.object({ name: z.coerce.string(), cluster: settings, user: settings, context: settings }));
const File = z
  .object({ clusters: entries.nullish(), users: entries.nullish(), contexts: entries.nullish() })
  .nullable();
type File = z.infer<typeof File>;
type Settings = Record<string, unknown>;

const PATHS = ['certificate-authority', 'client-certificate', 'client-key', 'tokenFile'];

/** A path is relative to the file that gives it. So is a command, unless it is only a name. */
function resolvePaths(given: Settings, folder: string): void {
  for (const key of PATHS) if (given[key]) given[key] = resolve(folder, String(given[key]));
  const exec = given.exec as Settings | null | undefined;
  if (typeof exec?.command === 'string' && /[/\\]/.test(exec.command)) exec.command = resolve(folder, exec.command);
}

function read(path: string): File {
  const text = readText(path, 100);
  let file: File;
  try {
    file = File.parse(parse(text, { uniqueKeys: false, merge: true, logLevel: 'error' }));
  } catch (error) {
    // A YAML error goes on to quote the file, which holds credentials.
    const place = (error as { linePos?: { line: number }[] }).linePos?.[0]?.line;
    const cause = error instanceof z.ZodError ? 'it is not laid out as one' : 'it is not YAML';
    throw new UsageError(`the kubeconfig ${path}${place ? `:${place}` : ''} cannot be read: ${cause}`);
  }
  for (const { cluster, user } of [...(file?.clusters ?? []), ...(file?.users ?? [])])
    resolvePaths(cluster ?? user ?? {}, dirname(path));
  return file;
}

/** The library knows `tokenFile` by another name, and would send the file's line end. */
function withToken(user: Settings): Settings {
  return user.tokenFile ? { ...user, token: readText(String(user.tokenFile), 1).trim() } : user;
}

function fromFiles(files: readonly File[], name: string): KubeConfig {
  const all = (kind: 'clusters' | 'users' | 'contexts'): z.infer<typeof entries> =>
    files.flatMap((file) => file?.[kind] ?? []);
  // The first file that has a name gives all of its entry, even if that is of no use.
  const first = (kind: 'clusters' | 'users' | 'contexts', wanted: unknown): z.infer<typeof entries>[0] | undefined =>
    all(kind).find((each) => each.name === String(wanted));
  requireAmong([...new Set(all('contexts').map((each) => each.name))], name);
  const context = first('contexts', name)?.context;
  const cluster = first('clusters', context?.cluster)?.cluster;
  if (!cluster?.server) throw new UsageError(`the kubeconfig lacks the cluster of the context "${name}"`);
  const user = withToken(first('users', context?.user)?.user ?? {});
  const config = new KubeConfig();
  config.loadFromString(
    JSON.stringify({
      clusters: [{ name, cluster: { ...cluster, server: String(cluster.server) } }],
      users: [{ name, user }],
      contexts: [{ name, context: { cluster: name, user: name } }],
      'current-context': name,
    }),
  );
  return config;
}

/** The user's kubeconfig, with that context in place of the current one. */
export function configFor(context: string): KubeConfig {
  const paths = (process.env.KUBECONFIG || resolve(findHomeDir() ?? '', '.kube', 'config')).split(delimiter);
  const files = paths.filter((path) => path && statOf(path)).map(read);
  const config = files.length > 0 || process.env.KUBECONFIG ? fromFiles(files, context) : fromElsewhere(context);
  config.clusters = config.clusters.map((cluster) => {
    if (!URL.canParse(cluster.server)) throw new UsageError(`the server of the context "${context}" is not a URL`);
    const server = new URL(cluster.server);
    const proxyUrl = cluster.proxyUrl || proxyFor(server);
    // The library speaks plain HTTP, as to `kubectl proxy`, only if it is told to verify nothing.
    return {
      ...cluster,
      skipTLSVerify: cluster.skipTLSVerify || server.protocol === 'http:',
      ...(proxyUrl && { proxyUrl }),
    };
  });
  return config;
}

/** With no file, the library knows a pod's own account, and the kubeconfig of WSL. */
function fromElsewhere(context: string): KubeConfig {
  const config = new KubeConfig();
  try {
    config.loadFromDefault({ onInvalidEntry: 'filter' });
  } catch (error) {
    throw new UsageError(`the kubeconfig cannot be read: ${messageOf(error).split('\n')[0]}`);
  }
  // Failing those, it makes up a context for a server on this machine.
  const known = config.contexts.map(({ name }) => name).filter((name) => name !== 'loaded-context');
  requireAmong(known, context);
  config.setCurrentContext(context);
  if (!config.getCurrentCluster()) throw new UsageError(`the kubeconfig lacks the cluster of the context "${context}"`);
  return config;
}

function requireAmong(known: string[], context: string): void {
  if (known.length === 0) throw new UsageError('there is no kubeconfig with a context: name one in KUBECONFIG');
  if (!known.includes(context)) throw new UsageError(unknownName('context', context, known));
}
