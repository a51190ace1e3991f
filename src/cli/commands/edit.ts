import { spawnSync } from 'node:child_process'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import { RepobaseError } from '../../base/errors.js'
import { readFile } from '../../formats/files/input.js'
import { indentJson, recordJson } from '../../formats/json/rows.js'
import { readJson } from '../../formats/json/text.js'
import { cidOfEntry } from '../../repo/entry.js'
import { checkFullNames } from '../../repo/query/collections.js'
import { editableRecord } from '../../repo/write/patch.js'
import { RECORD_FORMS, recordIn } from '../flags/arguments.js'
import { describeCommand } from '../flags/help.js'
import { type CheckFlags, checkOptions } from '../flags/writes.js'
import { withNextStep } from '../runtime/advice.js'
import { showWritten } from '../runtime/changes.js'
import type { Context, Define } from '../runtime/context.js'
import { ClosedPipe } from '../runtime/shell.js'
import { writeRepo } from '../runtime/stores.js'
import { getRecord } from './get.js'
import { writeOne } from './put.js'

export const define: Define = (command, context) => {
  describeCommand(
    command,
    'change a record in $VISUAL or $EDITOR',
    ['edit app.bsky.actor.profile self'],
    'If the result is refused, or the record changed meanwhile, your text is kept in a file.',
  ).argument('<record...>', RECORD_FORMS)
  checkOptions(command).action(async (words: string[], flags: CheckFlags) => {
    // Better to learn now than after typing that the store cannot be written.
    await writeRepo(context, {}, (repo) => checkFullNames(repo, [recordIn(words)]))
    context.out.committed = false
    const entry = await getRecord(context, words)
    const original = editableRecord(entry)
    const folder = mkdtempSync(join(tmpdir(), 'repobase-'))
    const file = join(folder, 'record.json')
    writeFileSync(file, `${indentJson(recordJson(entry.bytes))}\n`)
    try {
      runEditor(context, file)
      const record = readJson(readFile(file), 'the edited record')
      if (isDeepStrictEqual(record, original)) {
        showWritten(context, 'No change to', { key: entry.key, before: entry, after: entry })
      } else {
        await writeOne(context, flags, {
          action: 'update',
          ...recordIn(words),
          record,
          ifCid: cidOfEntry(entry),
        })
      }
    } catch (error) {
      if (context.out.committed) {
        rmSync(folder, { recursive: true })
        throw error
      }
      const code = error instanceof RepobaseError ? error.code : 'io'
      if (!(error instanceof ClosedPipe)) {
        throw new RepobaseError(code, `${withNextStep(error)}\nyour text is kept in ${file}`)
      }
    }
    rmSync(folder, { recursive: true })
  })
}

function runEditor(context: Context, file: string): void {
  const onWindows = process.platform === 'win32'
  const editor = context.env('VISUAL') ?? context.env('EDITOR') ?? (onWindows ? 'notepad' : 'vi')
  // The editor is a shell command, such as `code --wait`. The file's name never passes through the shell's parser.
  const { status } = spawnSync(`${editor} "${onWindows ? '%REPOBASE_FILE%' : '$REPOBASE_FILE'}"`, {
    shell: true,
    stdio: 'inherit',
    env: { ...context.shell.env, REPOBASE_FILE: file },
  })
  if (status !== 0) throw new RepobaseError('usage', `the editor (${editor}) failed, so nothing was changed`)
}
