import { refuse, RepobaseError } from '../base/errors.js'
import { compareKeys } from '../base/key-order.js'
import { checkSize, LIMITS } from '../base/limits.js'
import { quoted } from '../base/wording.js'
import type { Condition, Entry, Metadata, PutOptions, ScanOptions, Write } from './types.js'

export const NO_METADATA: Metadata = Object.freeze({})

function checkText(what: string, text: unknown, maxBytes: number): asserts text is string {
  if (typeof text !== 'string') refuse(`${what} must be a string`)
  if (!text.isWellFormed() || text.includes('\0')) {
    refuse(`${what} must be well-formed text without NUL, which ${quoted(text)} is not`)
  }
  // A UTF-16 unit takes at most three bytes, so short texts need no counting.
  if (text.length * 3 > maxBytes) checkSize(what, Buffer.byteLength(text), maxBytes)
}

export function checkCount(what: string, count: number | undefined): void {
  if (count !== undefined && !(Number.isSafeInteger(count) && count >= 0)) {
    refuse(`${what} must be a whole number, 0 or more, not ${String(count)}`)
  }
}

export function checkKey(key: string): string {
  checkText('a key', key, LIMITS.keyBytes)
  return key || refuse('a key cannot be empty')
}

export function isKey(key: string): boolean {
  return key !== '' && key.isWellFormed() && !key.includes('\0') && Buffer.byteLength(key) <= LIMITS.keyBytes
}

/** `bytes` counts the keys, values, content types and metadata of the entries asked for. */
export function checkAnswerSize(bytes: number, maxBytes: number): void {
  checkSize('the answer for these keys', bytes, maxBytes)
}

/** Distinct and in order. */
export function checkKeys(keys: readonly string[]): string[] {
  return [...new Set(keys.map(checkKey))].sort(compareKeys)
}

/** The name under which a namespace is stored. A tenant's is `tenant/name`, so neither has a slash. */
export function scopedName(name: string, tenant?: string): string {
  const parts = tenant === undefined ? [name] : [tenant, name]
  for (const part of parts) {
    checkText('a namespace or tenant', part, LIMITS.nameBytes)
    if (!/^[^/]+$/.test(part)) refuse(`a namespace or tenant cannot be empty or hold "/": ${quoted(part)}`)
  }
  return parts.join('/')
}

export function splitScopedName(scoped: string): { name: string; tenant?: string } {
  const [name, tenant] = scoped.split('/').reverse()
  return { name, tenant }
}

export function checkScan({ prefix = '', startAfter = '', limit }: ScanOptions): void {
  checkText('a prefix', prefix, LIMITS.keyBytes)
  checkText('the key to start after', startAfter, LIMITS.keyBytes)
  checkCount('a limit', limit)
}

export function checkWrites(writes: readonly Write[]): void {
  let previous: Write | undefined
  for (const write of writes) {
    checkKey(write.key)
    checkSize('the value', write.value.length, LIMITS.valueBytes)
    if (write.contentType !== previous?.contentType && !/^[ -~]{0,255}$/.test(write.contentType)) {
      refuse('a content type is at most 255 printable ASCII characters')
    }
    if (write.metadata !== previous?.metadata) checkMetadata(write.metadata)
    previous = write
  }
}

function checkMetadata(metadata: Metadata): void {
  let bytes = 0
  for (const [name, value] of Object.entries(metadata)) {
    checkText('a metadata name', name, LIMITS.metadataBytes)
    checkText('a metadata value', value, LIMITS.metadataBytes)
    bytes += Buffer.byteLength(name + value)
  }
  checkSize('the metadata', bytes, LIMITS.metadataBytes)
}

/** When something written `now` expires. */
export function expiryOf(ttl: number | undefined, now: number): number | null {
  if (ttl === undefined || ttl === 0) return null
  // The upper bound keeps the expiry a date with a four-digit year.
  if (typeof ttl !== 'number' || !(ttl > 0 && ttl < 1e14)) {
    refuse(`a TTL must be 0 or more, and under 3,000 years; got ${String(ttl)} ms`)
  }
  return now + Math.ceil(ttl)
}

/** Checks the arguments of a put and turns them into what is stored. */
export function writeOf(key: string, value: Uint8Array | string, options: PutOptions, now: number): Write {
  if (typeof value !== 'string' && !(value instanceof Uint8Array)) refuse('a value must be bytes or a string')
  const write = {
    key,
    value:
      typeof value === 'string'
        ? Buffer.from(value)
        : Buffer.from(value.buffer, value.byteOffset, value.length),
    contentType: options.contentType ?? '',
    metadata: options.metadata ?? NO_METADATA,
    expiresAt: expiryOf(options.ttl, now),
  }
  checkWrites([write])
  checkCount('a version', options.ifVersion)
  return write
}

export function checkCondition(
  key: string,
  found: Pick<Entry, 'version'> | undefined,
  { ifVersion }: Condition,
): void {
  checkCount('a version', ifVersion)
  if (ifVersion === undefined || ifVersion === (found?.version ?? 0)) return
  const actual = found ? `is at version ${found.version}` : 'does not exist'
  const expected = ifVersion === 0 ? 'to be absent' : `at version ${ifVersion}`
  throw new RepobaseError('conflict', `${key} ${actual}, but was expected ${expected}; read it again`)
}
