/** Where something is written in a user's files. */
export interface Place {
  readonly file: string;
  readonly line: number;
}

export function placeName({ file, line }: Place): string {
  return `${file}:${line}`;
}
