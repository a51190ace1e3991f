import { isDid } from '../../atproto/syntax.js'
import { isObject } from '../../atproto/value/encode.js'
import { refuse } from '../../base/errors.js'
import { parseRecordPath } from '../../repo/keys.js'
import type { JsonShape } from '../json/shape.js'
import { type Collector, inWords } from '../unsigned/collector.js'
import { ifSame } from '../unsigned/repeats.js'
import { readRow } from '../unsigned/row.js'
import type { Place } from '../unsigned/sorter.js'

/** Pages of `listRecords`, which may overlap, or answers of `getRecord`. */
export const shape: JsonShape = {
  repeats: ifSame,
  recognises: (row) => Array.isArray(row.records) || (typeof row.uri === 'string' && 'value' in row),
  read(row, place, collector) {
    if (!Array.isArray(row.records)) return readListed(row, place, collector)
    for (const [index, listed] of row.records.entries()) {
      readListed(listed, `${inWords(place)}, record ${index + 1}`, collector)
    }
  },
}

function readListed(listed: unknown, place: Place, collector: Collector): void {
  const { uri, value = null, cid } = isObject(listed) ? listed : {}
  // A URI may name the account by its handle.
  const authority = typeof uri === 'string' ? uri.split('/')[2] : undefined
  collector.forAccount(isDid(authority) ? authority : undefined, place, (account) => {
    if (typeof uri !== 'string') refuse('a listed record needs "uri" and "value"')
    const { collection, rkey } = parseRecordPath(uri)
    collector.add(account, place, readRow({ collection, rkey, record: value, cid }))
  })
}
