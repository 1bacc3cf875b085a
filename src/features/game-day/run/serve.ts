import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { codeOf, messageOf, UsageError } from '../../../base/errors.js';
import { LOOPBACK } from '../../../scenario/endpoint.js';

/** A site whose name has been pointed at loopback reaches the port too, but under its own name. */
const OWN_HOST = /^(127\.0\.0\.1|localhost)(:\d+)?$/i;

/** Serves HTML on loopback, to be read only. Port 0 is any free one. */
export async function servePages(
  port: number,
  pages: Readonly<Record<`/${string}`, () => string>>,
): Promise<{ url: string; close(): void }> {
  const byPath = new Map(Object.entries(pages));
  const server = createServer(({ method, url = '', headers }, response) => {
    const send = (status: number, type: 'html' | 'plain', body: string): void => {
      response.writeHead(status, {
        'content-type': `text/${type}; charset=utf-8`,
        'cache-control': 'no-store',
        'x-content-type-options': 'nosniff',
        allow: 'GET, HEAD',
      });
      response.end(body);
    };
    const page = byPath.get(url.split('?')[0] ?? '');
    if (!OWN_HOST.test(headers.host ?? '')) send(403, 'plain', `Open this page at ${LOOPBACK} or localhost.\n`);
    else if (method !== 'GET' && method !== 'HEAD') send(405, 'plain', 'This page can only be read.\n');
    else if (page) send(200, 'html', page());
    else send(404, 'plain', 'There is no such page.\n');
  }).listen(port, LOOPBACK);
  await once(server, 'listening').catch((error: unknown) => {
    const cause = codeOf(error) === 'EADDRINUSE' ? 'it is in use' : messageOf(error);
    throw new UsageError(`cannot serve on port ${port}: ${cause}. Choose another with --port`);
  });
  return {
    url: `http://${LOOPBACK}:${(server.address() as AddressInfo).port}/`,
    close: () => server.close().closeAllConnections(),
  };
}
