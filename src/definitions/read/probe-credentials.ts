// Probes that ask the management API for something that it gives only to a user.
import type { Field } from '../../base/read/yaml.js';
import { wordsOf } from './exec.js';
import { type Part, unreadable } from './parts.js';

const CAUSE =
  'the management API answers 401 to a request with no credentials, so this probe never succeeds: add an Authorization header, or probe the AMQP port';
/** The API's own reference is open to all. */
const GUARDED_PATH = /(^|\/)api\/(?!index\.html)\w/;
const GUARDED_URL = /:1567[12]\/api\/(?!index\.html)\w/;
const CREDENTIALS = /\s-[a-zA-Z]*[unK]|--(http-)?user|--netrc|--config|authorization|@|\s(-H|--header)[\s="']+\$/i;
/** Without `-f`, curl succeeds whatever the status is. */
const MINDS_STATUS = /\bwget\s|\s(-[a-zA-Z]*f|--fail)/;

function isRefused(probe: Field, container: Field, isBroker: boolean): boolean {
  const request = probe.get('httpGet');
  if (!request.isSet) {
    const script = wordsOf(probe).join(' ');
    return GUARDED_URL.test(script) && MINDS_STATUS.test(script) && !CREDENTIALS.test(script);
  }
  const port = request.get('port').value;
  const named = container
    .get('ports')
    .items()
    .find((each) => each.get('name').value === port);
  // Settings can move the broker's port, but another container may have an API of its own.
  const isManagement = isBroker || /^1567[12]$/.test(String(named?.get('containerPort').value ?? port));
  const isAuthorized = request
    .get('httpHeaders')
    .items()
    .some((each) => /^authorization$/i.test(each.get('name').text() ?? '') && each.get('value').isSet);
  return isManagement && GUARDED_PATH.test(request.get('path').text() ?? '') && !isAuthorized;
}

export function doubtsOfCredentials(container: Field, isBroker: boolean): Part[] {
  return ['startupProbe', 'readinessProbe', 'livenessProbe']
    .map((key) => container.get(key))
    .filter((probe) => isRefused(probe, container, isBroker))
    .map(({ at }) => unreadable(at, CAUSE));
}
