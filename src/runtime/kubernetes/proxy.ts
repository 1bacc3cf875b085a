// Which proxy kubectl would take from the environment. Go's rules for that differ from curl's and from npm's.
import { BlockList, isIP } from 'node:net';
import { UsageError } from '../../base/errors.js';

const LOOPBACKS = ['127.0.0.0/8', '::1'];

function variable(name: string): string {
  return process.env[name] || process.env[name.toLowerCase()] || '';
}

function isWithin(host: string, block: string): boolean {
  const [address = '', bits] = block.split('/');
  if (isIP(address) !== isIP(host)) return false;
  const [family, most] = isIP(host) === 6 ? (['ipv6', 128] as const) : (['ipv4', 32] as const);
  if (bits !== undefined && !(/^\d+$/.test(bits) && Number(bits) <= most)) return false;
  const list = new BlockList();
  list.addSubnet(address, Number(bits ?? most), family);
  return list.check(host, family);
}

/** An entry is `*`, a block of addresses, or an address or a domain with an optional port. */
function exempts(entry: string, host: string, port: string): boolean {
  if (entry === '*') return true;
  const [, name = entry, only = port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  if (only !== port) return false;
  if (isIP(host)) return isWithin(host, name.replace(/^\[|\]$/g, ''));
  const domain = name.replace(/^\*(?=\.)/, '');
  return domain.startsWith('.') ? host.endsWith(domain) : domain !== '' && `.${host}`.endsWith(`.${domain}`);
}

export function proxyFor({ protocol, hostname, port }: URL): string | undefined {
  const [name, usualPort] = protocol === 'https:' ? ['HTTPS_PROXY', '443'] : ['HTTP_PROXY', '80'];
  const proxy = variable(name);
  const host = hostname.replace(/^\[|\]$/g, '');
  const entries = [...LOOPBACKS, ...variable('NO_PROXY').toLowerCase().split(',')];
  if (!proxy || host === 'localhost' || entries.some((entry) => exempts(entry.trim(), host, port || usualPort)))
    return undefined;
  const url = proxy.includes('://') ? proxy : `http://${proxy}`;
  // It may hold a password, so it is not quoted.
  if (!URL.canParse(url)) throw new UsageError(`${name} is not a URL`);
  return url;
}
