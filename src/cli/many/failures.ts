import type { ErrorCode, Reason } from '../../base/errors.js'
import type { Outcome, Subject } from '../../repo/many/outcomes.js'
import { withNextStep } from '../runtime/advice.js'
import type { Context } from '../runtime/context.js'
import { ClosedPipe } from '../runtime/shell.js'

/** Their next steps need flags that only the work on one repo takes. */
const FOR_ONE_REPO: (Reason | undefined)[] = ['inactive_account', 'older_snapshot', 'other_account']

export type Failure = { code: ErrorCode; message: string }

/** Names a repo that failed, and makes the exit 1. */
export function noteFailure(context: Context, { name, did, error }: Outcome<unknown>): void {
  if (!error) return
  if (error.cause instanceof ClosedPipe) throw error.cause
  context.status = 1
  const message = FOR_ONE_REPO.includes(error.reason) ? error.message : withNextStep(error)
  const unsaid = [...new Set([name, did])].filter((word) => word && !message.includes(word))
  context.out.error([...unsaid, message].join(': '))
}

/** A row that starts with the repo's name and DID. A failure has `error` in place of its result. */
export type RepoRow<Fields> = Subject & Partial<Fields> & { error?: Failure }

export function repoRow<T, Fields>(outcome: Outcome<T>, fieldsOf: (result: T) => Fields): RepoRow<Fields> {
  const { name, did, error } = outcome
  const rest = outcome.error ? {} : fieldsOf(outcome.result)
  const failure = error && { error: { code: error.code, message: error.message } }
  return { name, did, ...rest, ...failure } as RepoRow<Fields>
}
