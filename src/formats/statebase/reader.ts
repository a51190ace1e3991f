import { isObject } from '../../atproto/value/encode.js'
import { checkSize, LIMITS } from '../../base/limits.js'
import { checkKey } from '../../kv/checks.js'
import { isTombstone, OWN_PREFIX, RESERVED_PREFIX, splitKey } from '../../repo/keys.js'
import type { ReservedEntry } from '../../repo/source.js'
import type { JsonShape } from '../json/shape.js'
import { readRow } from '../unsigned/row.js'

/** `{"collection/rkey": record}`, with tombstones and reserved keys. */
export const shape: JsonShape = {
  isDocument: true,
  recognises(document) {
    const keys = Object.keys(document)
    const isFlat = keys.some((key) => key.includes('/') || key.startsWith(RESERVED_PREFIX))
    return isFlat && keys.every((key) => !splitKey(key) || isObject(document[key]))
  },

  read(document, _, collector) {
    for (const [key, value] of Object.entries(document)) {
      if (key.startsWith(OWN_PREFIX)) continue
      const id = splitKey(key)
      collector.forAccount(undefined, key, (account) => {
        if (!id) return void collector.reserved.push(readReserved(key, value))
        const row = isTombstone(value) ? { ...id, deleted: true } : { ...id, record: value }
        collector.add(account, key, readRow(row))
      })
    }
  },
}

function readReserved(key: string, value: unknown): ReservedEntry {
  const json = JSON.stringify(value)
  checkSize('its value', Buffer.byteLength(json), LIMITS.blockBytes)
  return [checkKey(key), json]
}
