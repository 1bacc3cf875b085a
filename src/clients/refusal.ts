import { codeOf, EnvironmentError } from '../base/errors.js';

/** The broker's own answer, as opposed to a connection that broke or an answer that never came. */
export class Refusal extends EnvironmentError {
  override name = 'Refusal';
}

/** RabbitMQ begins each reply text with the reply code's name. The client library's own errors have no such text. */
export function isBrokersError(error: unknown): error is Error {
  return error instanceof Error && error.message.includes(`${codeOf(error)} - `);
}

/** The broker's words, if this error or one of its causes is a refusal. */
export function refusalIn(error: unknown): string | undefined {
  if (error instanceof Refusal || isBrokersError(error)) return error.message;
  return error instanceof Error ? refusalIn(error.cause) : undefined;
}
