import { isLive, type RepoEntry } from '../../repo/entry.js'
import { isTombstone, TOMBSTONE } from '../../repo/keys.js'
import type { ExportPass } from '../export-pass.js'
import { cannotHold, exactJson, nameToJson } from '../json/exact.js'

export async function* pieces(pass: ExportPass): AsyncGenerator<string> {
  let members = 0
  const member = (key: string, json: string): string => {
    const separator = members++ === 0 ? '{' : ','
    return `${separator}\n${nameToJson(key)}:${json}`
  }
  for await (const page of pass.pages({ tombstones: true })) {
    yield page.map((entry) => member(entry.key, jsonOf(entry))).join('')
  }
  for await (const page of pass.source.reserved?.() ?? []) {
    yield page.map(([key, json]) => member(key, json)).join('')
  }
  yield members === 0 ? '{}\n' : '\n}\n'
}

function jsonOf(entry: RepoEntry): string {
  if (!isLive(entry)) return JSON.stringify(TOMBSTONE)
  const json = exactJson(entry, 'statebase')
  if (json.includes('"$deleted"') && isTombstone(JSON.parse(json))) {
    cannotHold('statebase', entry.key, 'it would read as a tombstone')
  }
  return json
}
