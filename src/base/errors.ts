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

/** The situations that have a known next step. Whoever calls the library words that step for its own users. */
export type Reason =
  | 'ambiguous_account'
  | 'ambiguous_kind'
  | 'blob_not_held'
  | 'changed_on_both_sides'
  | 'changed_on_server'
  | 'deleted'
  | 'empty_file'
  | 'gaps'
  | 'inactive_account'
  | 'insecure_address'
  | 'invalid_key'
  | 'missing_store'
  | 'never_seen'
  | 'no_account'
  | 'no_did'
  | 'no_filter'
  | 'no_gaps'
  | 'no_namespace'
  | 'no_record_files'
  | 'not_deleted'
  | 'not_in_history'
  | 'older_snapshot'
  | 'only_exceptions'
  | 'other_account'
  | 'other_namespace'
  | 'pds_rules'
  | 'refused_writes'
  | 'repo_key'
  | 'salvageable'
  | 'target_exists'
  | 'unknown_format'
  | 'unnamed_account'
  | 'unsaved_blobs'
  | 'unsigned'

export interface ErrorDetails extends ErrorOptions {
  reason?: Reason
  /** The keys of the records that it is about. */
  keys?: readonly string[]
}

export class RepobaseError extends Error {
  override readonly name = 'RepobaseError'
  readonly code: ErrorCode
  readonly reason: Reason | undefined
  readonly keys: readonly string[]

  constructor(code: ErrorCode, message: string, details: ErrorDetails = {}) {
    super(message, details)
    this.code = code
    this.reason = details.reason
    this.keys = details.keys ?? []
  }

  /** The same failure in other words. */
  reworded(message: string): RepobaseError {
    return new RepobaseError(this.code, message, { cause: this, reason: this.reason, keys: this.keys })
  }
}

/** For input that cannot be read. */
export function refuse(message: string, reason?: Reason): never {
  throw new RepobaseError('invalid_input', message, { reason })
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
    throw error.reworded(`${typeof place === 'string' ? place : place()}: ${error.message}`)
  }
}
