import { isDid, isNsid, isRecordKey } from '@atcute/lexicons/syntax'
import { quoted } from '../base/wording.js'

export { isDid }

let lastNsid = 'com.example.note'

export function collectionProblem(collection: string): string | undefined {
  // Keys come in order, so nearly every collection is the one before.
  if (collection === lastNsid) return undefined
  if (isNsid(collection)) return void (lastNsid = collection)
  const name =
    collection
      .split('.')
      .at(-1)!
      .replace(/^[^a-z]+|[^a-z\d]/gi, '')
      .slice(0, 63) || 'note'
  return `the collection ${quoted(collection)} is not an NSID (a reversed domain and a name, like com.example.${name})`
}

export function rkeyProblem(rkey: string): string | undefined {
  if (isRecordKey(rkey)) return undefined
  const close = String(rkey)
    .replace(/[^\w.:~-]+/g, '-')
    .slice(0, 40)
  const example = /[a-z\d]/i.test(close) ? close : 'self'
  return `the rkey ${quoted(rkey)} is not valid (1 to 512 of A-Z a-z 0-9 . _ : ~ -, like ${example})`
}
