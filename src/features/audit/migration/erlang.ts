// What a move needs and rabbitmqctl has no command for. Every move happens on 3.13, whose functions these are.
// "rabbitmqctl eval" binds its further words to _1 and _2 as binaries, so no name becomes part of an expression.
import { type Command, command, operands } from './runbook.js';

const SHOVELS = 'rabbit_shovel_dyn_worker_sup_sup';

const EXPRESSIONS = {
  /** Unlike delete_shovel, this leaves the definition in the cluster: a plan does not hold its passwords. */
  stopShovel: `${SHOVELS}:stop_child({_1, _2}).`,
  startShovel: `[${SHOVELS}:adjust({_1, _2}, Shovel) || Shovel <- [rabbit_runtime_parameters:value(_1, <<"shovel">>, _2)], Shovel =/= not_found].`,
  /** Those of a vhost whose names have a prefix. */
  deleteExchanges: `[ok = rabbit_exchange:delete(X, false, <<"migration">>) || {resource, V, _, Name} = X <- rabbit_exchange:list_names(), V =:= _1, string:prefix(Name, _2) =/= nomatch], ok.`,
} as const;

type Call = keyof typeof EXPRESSIONS;

export function evalCommand(call: Call, vhost: string, name: string): Command {
  return command(['rabbitmqctl', 'eval', ...operands(EXPRESSIONS[call], vhost, name)]);
}

/** Which of these the operands of an "eval" are, to the letter. */
export function callIn([expression, ...names]: readonly string[]): Call | undefined {
  const calls = Object.keys(EXPRESSIONS) as Call[];
  return names.length === 2 ? calls.find((call) => EXPRESSIONS[call] === expression) : undefined;
}
