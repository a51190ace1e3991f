import { refuse } from '../base/errors.js'
import type { PublicKeySource } from './signing-keys.js'
import { type Fields, isObject } from './value/encode.js'

/** An account's signing key, and the account, if the source names it. */
export interface AccountKey {
  did?: string
  key: PublicKeySource
}

/** From a `did:key`, a DID document, a PLC directory's `data`, `log` or `log/audit`, or a `describeRepo` answer. */
export function accountKeyOf(source: PublicKeySource): AccountKey {
  if (Array.isArray(source)) return latestOfLog(source.filter(isObject))
  if (!isObject(source)) return { key: source }
  if (isObject(source.didDoc)) return accountKeyOf(source.didDoc)
  if (isObject(source.verificationMethods)) return { did: textOf(source.did), key: keyOfOperation(source) }
  return { did: textOf(source.id), key: source }
}

/** An audit log also holds the operations that a recovery has cancelled. */
function latestOfLog(log: Fields[]): AccountKey {
  const latest =
    log.findLast(({ nullified }) => nullified !== true) ??
    refuse('this list is no PLC log: it has no operation in force')
  return {
    did: textOf(latest.did),
    key: keyOfOperation(isObject(latest.operation) ? latest.operation : latest),
  }
}

function keyOfOperation({ type, verificationMethods, signingKey }: Fields): string {
  if (type === 'plc_tombstone') refuse('the PLC log ends with a tombstone, so the account has no key')
  // The first operations of 2022 have a field of their own for it.
  const key = isObject(verificationMethods) ? verificationMethods.atproto : signingKey
  return textOf(key) ?? refuse('the PLC document has no atproto key')
}

function textOf(value: unknown): string | undefined {
  return typeof value === 'string' ? value : undefined
}
