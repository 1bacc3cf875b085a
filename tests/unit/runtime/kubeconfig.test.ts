import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { connect } from 'node:net';
import { delimiter, dirname, join } from 'node:path';
import { execa } from 'execa';
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { Api } from '../../../src/runtime/kubernetes/api.js';
import { execInPod } from '../../../src/runtime/kubernetes/exec.js';
import { configFor } from '../../../src/runtime/kubernetes/kubeconfig.js';
import { proxyFor } from '../../../src/runtime/kubernetes/proxy.js';
import { scratch } from '../scratch.js';

beforeEach(() => {
  for (const name of ['HTTPS_PROXY', 'HTTP_PROXY', 'NO_PROXY'])
    for (const each of [name, name.toLowerCase()]) vi.stubEnv(each, '');
});
afterEach(() => vi.unstubAllEnvs());

function saved(content) {
  const file = join(scratch(), 'config');
  writeFileSync(file, typeof content === 'string' ? content : JSON.stringify(content));
  return file;
}

function dev(cluster, user = {}) {
  return saved({
    clusters: [{ name: 'default', cluster }],
    users: [{ name: 'default', user }],
    contexts: [{ name: 'dev', context: { cluster: 'default', user: 'default' } }],
  });
}

const use = (...files) => vi.stubEnv('KUBECONFIG', files.join(delimiter));

test('in a list, the first of a name wins, and a missing or an empty file is passed over', () => {
  const first = dev({ server: 'https://first.invalid' }, { token: 'first' });
  const second = dev({ server: 'https://second.invalid', 'insecure-skip-tls-verify': true }, { token: 'second' });
  use(join(scratch(), 'missing'), '', saved(''), first, second, first);
  const config = configFor('dev');
  expect(config.getCurrentCluster()).toMatchObject({ server: 'https://first.invalid', skipTLSVerify: false });
  expect(config.getCurrentUser().token).toBe('first');
});

test('a later cluster never stands in for a broken one of its name', () => {
  use(dev({}), dev({ server: 'https://production.invalid' }));
  expect(() => configFor('dev')).toThrow('lacks the cluster of the context "dev"');
});

test('a path is relative to the file that gives it', () => {
  const contexts = saved({ contexts: [{ name: 'dev', context: { cluster: 'default', user: 'default' } }] });
  const user = { tokenFile: 'token', exec: { command: './login' } };
  const rest = dev({ server: 'https://dev.invalid', 'certificate-authority': 'ca.pem' }, user);
  writeFileSync(join(dirname(rest), 'token'), 'secret\n');
  use(contexts, rest);
  const config = configFor('dev');
  expect(config.getCurrentCluster().caFile).toBe(join(dirname(rest), 'ca.pem'));
  expect(config.getCurrentUser()).toMatchObject({ token: 'secret', exec: { command: join(dirname(rest), 'login') } });
});

test.each([
  ['users:\n- token: "secret\n  b: [', /config:\d+ cannot be read: it is not YAML$/],
  ['users: secret', /config cannot be read: it is not laid out as one$/],
  ['', /^there is no kubeconfig with a context/],
])('%j is refused, and not quoted', (text, message) => {
  use(saved(text));
  expect(() => configFor('dev')).toThrow(message);
});

test.each([
  ['https://api.corp.invalid', '', true],
  ['http://api.corp.invalid', '', false],
  ['https://localhost:6443', '', false],
  ['https://127.0.0.2:6443', '', false],
  ['https://[::1]:6443', '', false],
  ['https://api.corp.invalid', '*', false],
  ['https://api.corp.invalid', 'other.invalid, CORP.invalid', false],
  ['https://api.corp.invalid', '*.corp.invalid', false],
  ['https://corp.invalid', '.corp.invalid', true],
  ['https://megacorp.invalid', 'corp.invalid', true],
  ['https://api.corp.invalid', 'corp.invalid:443', false],
  ['https://api.corp.invalid:6443', 'corp.invalid:443', true],
  ['https://192.0.2.9:6443', '192.0.2.0/24', false],
  ['https://192.0.2.9:6443', '192.0.2.0/29,192.0.2.0/99,2.9', true],
  ['https://[2001:db8::1]', '2001:db8::/32', false],
  ['https://[2001:db8::1]', '[2001:db8::1]:443', false],
])('whether %s, with NO_PROXY=%s, goes through HTTPS_PROXY: %s', (server, exempt, isProxied) => {
  vi.stubEnv('https_proxy', 'proxy.invalid:3128');
  vi.stubEnv('NO_PROXY', exempt);
  expect(proxyFor(new URL(server))).toBe(isProxied ? 'http://proxy.invalid:3128' : undefined);
});

test("a cluster's own proxy wins", () => {
  vi.stubEnv('HTTPS_PROXY', 'http://general.invalid');
  use(dev({ server: 'https://dev.invalid', 'proxy-url': 'socks5://own.invalid' }));
  expect(configFor('dev').getCurrentCluster().proxyUrl).toBe('socks5://own.invalid');
});

async function listening(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return server.address().port;
}

test("calls and WebSockets go through HTTPS_PROXY, and trust the kubeconfig's authority", async () => {
  const [key, cert] = ['key', 'cert'].map((name) => join(scratch(), name));
  const subject = ['-subj', '/CN=api.invalid', '-addext', 'subjectAltName=DNS:api.invalid'];
  const kind = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1', '-nodes'];
  await execa('openssl', ['req', '-x509', ...kind, ...subject, '-keyout', key, '-out', cert]);
  const port = await listening(
    createTlsServer({ key: readFileSync(key), cert: readFileSync(cert) }, ({ headers }, response) => {
      response.writeHead(headers.upgrade ? 418 : 200, { 'content-type': 'application/json' });
      response.end('{"gitVersion":"v1.34.0"}');
    }),
  );
  const asked = [];
  const proxy = createServer().on('connect', ({ url, headers }, near) => {
    asked.push(url);
    if (headers['proxy-authorization'] !== `Basic ${btoa('me:secret')}`) return near.end('HTTP/1.1 407 Who\r\n\r\n');
    const far = connect(port, '127.0.0.1', () => near.write('HTTP/1.1 200 OK\r\n\r\n', () => far.pipe(near).pipe(far)));
    for (const socket of [near, far]) socket.on('error', () => {});
  });
  const address = `127.0.0.1:${await listening(proxy)}`;
  use(dev({ server: 'https://api.invalid:6443', 'certificate-authority': cert }));

  vi.stubEnv('HTTPS_PROXY', `http://me:secret@${address}`);
  const api = new Api('dev');
  expect((await api.version()).version).toBe('v1.34.0');
  const container = { config: api.config, namespace: 'lab', pod: 'rabbitmq-1', name: 'rabbitmq' };
  await expect(execInPod(container, ['true'], { ms: 20_000 })).rejects.toThrow('418');
  expect(asked).toEqual(['api.invalid:6443', 'api.invalid:6443']);

  vi.stubEnv('HTTPS_PROXY', `http://me:wrong@${address}`);
  const { message } = await new Api('dev').version().catch((error) => error);
  expect(message).toContain(`through the proxy ${address}, cannot be reached`);
  expect(message).not.toContain('wrong');
});
