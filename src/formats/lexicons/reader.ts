import { readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { refuse } from '../../base/errors.js'
import { isObject } from '../../atproto/value/encode.js'
import { compileLexicons, type Lexicons } from '../../atproto/lexicon/lexicons.js'
import { LIMITS } from '../../base/limits.js'
import { readFile } from '../files/input.js'
import { readJson } from '../json/text.js'

/** The lexicons among the `.json` files in a folder and its subfolders. */
export function loadLexicons(folder: string): Lexicons {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
    refuse(`${folder} is not a folder of lexicons`)
  }
  const documents = new Map<string, unknown>()
  for (const name of readdirSync(folder, { recursive: true, encoding: 'utf8' })) {
    if (!/\.json$/i.test(name) || /(^|[\\/])(\.|node_modules)/.test(name)) continue
    const path = join(folder, name)
    const document = readJson(readFile(path, LIMITS.smallFileBytes), path)
    if (isObject(document) && ('lexicon' in document || 'defs' in document)) documents.set(path, document)
  }
  if (documents.size === 0) refuse(`${folder} holds no lexicon`)
  return compileLexicons(documents)
}
