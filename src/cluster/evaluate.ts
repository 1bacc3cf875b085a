import { EnvironmentError } from '../errors.js';
import { DeadlineError } from '../wait.js';
import type { Node } from './node.js';

/**
 * erl_call is a small C program that comes with Erlang, and answers in a tenth of the time of `rabbitmqctl eval`, which
 * boots a whole VM on the CPUs that the cluster needs. An image without it gets the slow way.
 * With -R the node gives each call a name. The "random" one of -r is the same for a whole second, and a node turns away a
 * second caller of one name.
 */
const CALL = `
call=$(dirname "$(readlink -f "$(command -v erl)")")/erl_call
[ -x "$call" ] || exec rabbitmqctl eval "$1"
printf '%s\\n' "$1" | "$call" -sname rabbit -c "$QUORUM_LAB_COOKIE" -R -timeout "$2" -e`;

/** Both tools print a term, so the JSON travels as base64, in strings short enough to be printed as strings. */
function asJson(expression: string): string {
  return `
    Value = try [ok, (fun() -> ${expression} end)()]
            catch Class:Reason -> [error, iolist_to_binary(io_lib:format("~w:~0P", [Class, Reason, 12]))] end,
    Pieces = fun Split(<<Piece:30000/binary, Rest/binary>>) -> [Piece | Split(Rest)]; Split(Last) -> [Last] end,
    [[$@ | base64:encode_to_string(Each)] || Each <- Pieces(iolist_to_binary(rabbit_json:encode(Value)))].`;
}

/** Asks a node about itself with an Erlang expression. This works when the management API, which asks its peers, does not. */
export async function evaluate<T>(node: Node, expression: string, signal?: AbortSignal, seconds = 10): Promise<T> {
  const command = ['sh', '-c', CALL, 'sh', asJson(expression), String(seconds)];
  const askedAt = performance.now();
  const { stdout, stderr } = await node.exec(command, { ms: (seconds + 5) * 1000, signal });
  const pieces = [...stdout.matchAll(/"@([A-Za-z0-9+/=]*)"/g)].map(([, piece = '']) => Buffer.from(piece, 'base64'));
  if (pieces.length === 0 && performance.now() - askedAt >= seconds * 1000)
    throw new DeadlineError(`${node.name} did not answer within ${seconds} s`);
  if (pieces.length === 0)
    throw new EnvironmentError(`${node.name} did not answer: ${(stderr || stdout).trim().slice(0, 200)}`);
  const [status, value] = JSON.parse(Buffer.concat(pieces).toString()) as [string, T];
  if (status !== 'ok') throw new EnvironmentError(`${node.name} could not answer: ${String(value)}`);
  return value;
}
