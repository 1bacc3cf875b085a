// What shows that a text which the lab does not read starts or changes a broker. A sign can only keep an audit from passing.
import { namesBroker } from './images.js';

const TOOLS =
  /\brabbitmqctl\b.{0,300}?\b(set_(operator_)?policy|set_parameter|join_cluster|import_definitions|(add|update)_vhost)|\brabbitmqadmin\b.{0,300}?\b(declare|import|delete)\b|\brabbitmq-plugins\b.{0,100}?\b(enable|disable|set)\b/;
const REMOVES = [
  /\brabbitmqctl\b.{0,300}?\b((force_)?reset|forget_cluster_node|delete_(queue|vhost)|clear_policy)\b/,
  /\brabbitmq-(queues|streams)\b.{0,300}?\b(shrink|delete_(member|replica))\b/,
  /\bkubectl\b.{0,200}?\b(delete +(pvc|persistentvolumeclaim)|scale|set +(image|env)).{0,200}?rabbit/,
];
const API = /\/api\/(queues|exchanges|bindings|(operator-)?policies|definitions|parameters|vhosts)\b/;
const WRITES = /(\b|-X)(PUT|POST|DELETE)\b|--(data|json|upload-file|post-)|[\s"']-[dTF][\s"']/;
const STARTS = [
  /\b(docker|podman) +((container|service) +)?(run|create)\b.{0,2000}?[\s"'/]rabbitmq([:@"']|\s|$)/,
  /\bhelm +(install|upgrade)\b.{0,500}?rabbitmq/,
  // The package or the program, and not a link to its source or the name of a pod.
  /(?<![\w/.@-])rabbitmq-server(?![\w./-])/,
  /\bcommunity\.rabbitmq\.|\brole: *["']?[\w.-]*rabbitmq|\bengine_?type\W{1,5}rabbitmq/i,
];

/** Without its comments, and with each command on one line. */
function commandsIn(text: string): string {
  return text.replace(/^[ \t]*#.*/gm, '').replace(/[\\`^]\n/g, ' ');
}

export function changesBroker(text: string): boolean {
  if (!/rabbit|15672/i.test(text)) return false;
  const commands = commandsIn(text);
  return [TOOLS, ...REMOVES].some((sign) => sign.test(commands)) || (API.test(commands) && WRITES.test(commands));
}

export function setsUpBroker(text: string): boolean {
  const commands = /rabbit|rmq|erlangCookie/i.test(text) ? commandsIn(text) : '';
  return namesBroker(commands) || STARTS.some((sign) => sign.test(commands)) || changesBroker(text);
}
