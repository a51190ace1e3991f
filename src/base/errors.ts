/** The stable part of an error. Messages are for people and may be reworded. */
export type ErrorCode =
  | 'usage'
  | 'invalid_input'
  | 'invalid_record'
  | 'damaged'
  | 'limit'
  | 'not_a_store'
  | 'unsupported'
  | 'not_found'
  | 'conflict'
  | 'no_store'
  | 'io'
  | 'network'
  | 'denied'

export class RepobaseError extends Error {
  override readonly name = 'RepobaseError'
  readonly code: ErrorCode

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options)
    this.code = code
  }
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is RepobaseError {
  return error instanceof RepobaseError && codes.includes(error.code)
}

/** The `code` that Node, SQLite or Postgres gave an error, or an empty string. */
export function systemCode(error: unknown): string {
  return error instanceof Error && 'code' in error ? String(error.code) : ''
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message || systemCode(error) : String(error)
}

/** Runs `work`, and puts `place` (a file, a line, a key) in front of the message of its refusal. */
export function at<T>(place: string | (() => string) | undefined, work: () => T): T {
  try {
    return work()
  } catch (error) {
    if (place === undefined || !(error instanceof RepobaseError)) throw error
    throw new RepobaseError(error.code, `${typeof place === 'string' ? place : place()}: ${error.message}`, {
      cause: error,
    })
  }
}
