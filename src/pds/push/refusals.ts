// What a PDS would refuse, or would take and be damaged by. Knowing it first, a push does not stop halfway.

import { blobsOf } from '../../atproto/value/blobs.js'
import { toJson } from '../../atproto/value/decode.js'
import type { Fields } from '../../atproto/value/encode.js'
import { splitKey } from '../../repo/keys.js'
import type { PendingEdit } from '../../repo/query/query.js'
import { recordProblems } from '../../repo/write/record-checks.js'
import { grouped } from '../../base/wording.js'
import { BATCH_LIMITS, CidLedger, type Group, sizeOf, writeJson } from './batches.js'

/** A PDS that is told not to validate skips only the schemas. */
export function refusalOfWrite(edit: PendingEdit, validate: boolean): string | undefined {
  const { key, bytes } = edit.entry
  if (!bytes) return undefined
  const json = toJson(bytes)
  if (typeof json !== 'string') return json.reason
  const record = JSON.parse(json) as Fields
  if (record.$type === undefined) return 'it has no $type, and the one that the PDS adds would change its CID'
  if (blobsOf(bytes).some(({ legacy }) => legacy)) return 'it refers to a blob in the legacy form'
  if (/[{,]"__proto__":/.test(json)) return 'it has a field named __proto__'
  const { reasons } = recordProblems(splitKey(key)!, record, { schemas: validate })
  if (reasons.length > 0) return reasons.join('; ')
  const size = sizeOf([writeJson(edit)])
  if (size <= BATCH_LIMITS.bytes) return undefined
  return `as JSON it has ${grouped(size)} bytes, and a request has room for ${grouped(BATCH_LIMITS.bytes)}`
}

export const CIRCLE_ADVICE = 'put a copy of one of them under another rkey, push, and delete the copy'

/** For writes that trade blobs in a circle, and so must share a batch. */
export function refusalOfCircle(circle: Group): string | undefined {
  const fits = circle.length <= BATCH_LIMITS.writes && sizeOf(circle.map(writeJson)) <= BATCH_LIMITS.bytes
  if (fits && new CidLedger().admits(circle)) return undefined
  const cause = fits ? 'also swap whole records, which one batch cannot do safely' : 'overfill it'
  return `${circle.length} records that trade blobs need one batch, but ${cause}; ${CIRCLE_ADVICE}`
}
