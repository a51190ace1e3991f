import type { LiveEntry } from '../../repo/entry.js'
import { splitKey } from '../../repo/keys.js'
import type { ExportPass } from '../export-pass.js'
import { exactJson, nameToJson } from '../json/exact.js'

export function pieces(pass: ExportPass): AsyncGenerator<string> {
  return nestedJson(pass.records(), (entry) => exactJson(entry, 'snapshot'))
}

/** `{collection: {rkey: record}}`, one record to a line. */
export async function* nestedJson(
  pages: AsyncIterable<LiveEntry[]>,
  jsonOf: (entry: LiveEntry) => string,
): AsyncGenerator<string> {
  let open: string | undefined
  for await (const page of pages) {
    let text = ''
    for (const entry of page) {
      const { collection, rkey } = splitKey(entry.key)!
      if (collection === open) text += ','
      else {
        text += open === undefined ? '{' : '\n  },'
        text += `\n  ${nameToJson(collection)}: {`
        open = collection
      }
      text += `\n    ${nameToJson(rkey)}: ${jsonOf(entry)}`
    }
    yield text
  }
  yield open === undefined ? '{}\n' : '\n  }\n}\n'
}
