import { EnvironmentError } from '../base/errors.js';
import { AbortError, DeadlineError } from '../base/wait.js';
import type { Node } from './node.js';
import { execProbe } from './pausing.js';

/**
 * erl_call is a small C program that comes with Erlang, and answers in a tenth of the time of `rabbitmqctl eval`, which
 * boots a whole VM on the CPUs that the cluster needs. An image without it gets the slow way.
 * With -R the node gives each call a name. The "random" one of -r is the same for a whole second, and a node turns away a
 * second caller of one name. In a pod, the node's name is not the host's.
 */
const CALL = `
call=$(dirname "$(readlink -f "$(command -v erl)")")/erl_call
[ -x "$call" ] || exec rabbitmqctl eval "$1"
printf '%s\\n' "$1" | "$call" -sname "\${QUORUM_LAB_NODE:+rabbit@}\${QUORUM_LAB_NODE:-rabbit}" -c "$QUORUM_LAB_COOKIE" -R -timeout "$2" -e`;

/**
 * What every expression can use. `Try(Fun)` stands in for `catch`, which would take a function that this RabbitMQ lacks
 * for a process that is down. `Changed("what")` says that something no longer has the shape that the lab knows.
 */
const PRELUDE = `
  Changed = fun(What) -> error({unsupported, ["has changed ", What]}) end,
  Try = fun(Work) ->
    try Work() catch
      error:undef:Calls ->
        [{Module, Function, Given, _} | _] = Calls,
        Arity = if is_list(Given) -> length(Given); true -> Given end,
        error({unsupported, io_lib:format("has no function ~w:~w/~w", [Module, Function, Arity])});
      error:{unsupported, _} = Unsupported -> error(Unsupported);
      Class:Reason -> {failed, Class, Reason}
    end end`;

/**
 * Both tools print a term, so the answer travels as base64, in strings short enough to be printed as strings. Its first
 * word says what the rest is.
 */
function wrapped(expression: string): string {
  return `${PRELUDE},
    Reply = try Try(fun() -> ["ok ", rabbit_json:encode((fun() -> ${expression} end)())] end) of
              {failed, HowFailed, WhyFailed} -> io_lib:format("failed ~w:~0P", [HowFailed, WhyFailed, 12]);
              Encoded -> Encoded
            catch error:{unsupported, WhyUnsupported} -> ["unsupported ", WhyUnsupported] end,
    Pieces = fun Split(<<Piece:30000/binary, Rest/binary>>) -> [Piece | Split(Rest)]; Split(Last) -> [Last] end,
    [[$@ | base64:encode_to_string(Each)] || Each <- Pieces(iolist_to_binary(Reply))].`;
}

/**
 * Asks a node about itself with an Erlang expression. This works when the management API, which asks its peers, does not.
 * An expression that does not fit the node's RabbitMQ never will, so that error ends any wait.
 */
export async function evaluate<T>(node: Node, expression: string, signal?: AbortSignal, seconds = 10): Promise<T> {
  const command = ['sh', '-c', CALL, 'sh', wrapped(expression), String(seconds)];
  const askedAt = performance.now();
  const { stdout, stderr } = await execProbe(node, command, { ms: (seconds + 5) * 1000, signal });
  const pieces = [...stdout.matchAll(/"@([A-Za-z0-9+/=]*)"/g)].map(([, piece = '']) => Buffer.from(piece, 'base64'));
  if (pieces.length === 0 && performance.now() - askedAt >= seconds * 1000)
    throw new DeadlineError(`${node.name} did not answer within ${seconds} s`);
  if (pieces.length === 0)
    throw new EnvironmentError(`${node.name} did not answer: ${(stderr || stdout).trim().slice(0, 200)}`);
  const [, kind, rest = ''] = /^(\w+) (.*)$/s.exec(Buffer.concat(pieces).toString()) ?? [];
  if (kind === 'ok') return JSON.parse(rest) as T;
  if (kind !== 'unsupported') throw new EnvironmentError(`${node.name} could not answer: ${rest}`);
  const error = new AbortError(
    `the RabbitMQ on ${node.name} ${rest}, which the lab relies on: this version needs a newer quorum-lab`,
  );
  // Many callers take an error for a node that is not answering, so whoever can end the run must be told as well.
  node.listeners.blind(error);
  throw error;
}
