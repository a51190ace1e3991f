import { isObject } from '../../atproto/value/encode.js'
import { refuse } from '../../base/errors.js'
import { quoted } from '../../base/wording.js'
import type { JsonShape } from '../json/shape.js'
import { readRow } from '../unsigned/row.js'

/** `{collection: {rkey: record}}`. */
export const shape: JsonShape = {
  isDocument: true,
  recognises: (document) =>
    Object.values(document).every((records) => isObject(records) && Object.values(records).every(isObject)),

  read(document, start, collector) {
    for (const [collection, records] of Object.entries(document)) {
      if (!isObject(records)) {
        const complaint = `the collection ${quoted(collection)} is not an object of records`
        return collector.forAccount(undefined, start, () => refuse(complaint))
      }
      for (const [rkey, record] of Object.entries(records)) {
        const place = `${collection}/${rkey}`
        collector.forAccount(undefined, place, (account) => {
          collector.add(account, place, readRow({ collection, rkey, record }))
        })
      }
    }
  },
}
