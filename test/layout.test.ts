import { ESLint } from 'eslint'
import { join } from 'node:path'
import ts from 'typescript-eslint'
import { expect, test } from 'vitest'
import { ROOT } from './support/programs.js'

const eslint = new ESLint({ cwd: ROOT, overrideConfig: ts.configs.disableTypeChecked })

async function brokenRules(file, text) {
  const [{ messages }] = await eslint.lintText(text, { filePath: join(ROOT, 'src', file) })
  return messages.map(({ ruleId }) => ruleId).filter((rule) => !rule?.includes('unused'))
}

test.for([
  ['kv/new.ts', "import '../repo/keys.js'", 'layers'],
  ['kv/new.ts', "import type { Digest } from '../atproto/cid.js'", 'layers'],
  ['repo/blobs/new.ts', "await import('../../pds/http.js')", 'layers'],
  ['repo/new.ts', "export * from '../index.js'", 'layers'],
  ['elsewhere/new.ts', "import '../base/time.js'", 'layers'],
  ['kv/types.ts', "import { openKv } from './open.js'", 'no-circles'],
  ['kv/types.ts', "import type { Kv } from './kv.js'", 'no-circles'],
  ['kv/types.ts', "export type Opened = import('./kv.js').Kv", 'no-circles'],
  ['kv/locks.ts', "await import('./open.js')", 'no-circles'],
  ['repo/new.ts', "throw new Error('it exists; add --force')", 'no-cli-words'],
  ['repo/new.ts', 'const message = `${1} is gone; run "repobase undo"`', 'no-cli-words'],
])('the linter refuses, in %s, %s', async ([file, text, rule]) => {
  expect(await brokenRules(file, text)).toEqual([`layout/${rule}`])
})

test('the linter allows imports that point down, and flags in the CLI', async () => {
  expect(await brokenRules('repo/new.ts', "import '../kv/kv.js'")).toEqual([])
  expect(await brokenRules('cli/new.ts', "throw new Error('add --force')")).toEqual([])
})
