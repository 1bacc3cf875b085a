/** The input or the command line is wrong, and nothing was started. Exit code 2. */
export class UsageError extends Error {
  override name = 'UsageError';
}

/** The machine, the engine or a broker would not let the experiment go on. Exit code 3. */
export class EnvironmentError extends Error {
  override name = 'EnvironmentError';
}

export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const message = error.message.trim() || codeOf(error) || error.name;
  return error instanceof TypeError && error.cause ? `${message}: ${messageOf(error.cause)}` : message;
}

/** The `code` of a system or AMQP error, such as `ENOENT` or `NOT_FOUND`. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}
