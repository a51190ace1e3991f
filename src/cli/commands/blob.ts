import { RepobaseError } from '../../base/errors.js'
import { counted, grouped } from '../../base/wording.js'
import type { BlobFile } from '../../formats/blobs/blob-file.js'
import { importBlobs } from '../../formats/blobs/reader.js'
import { exportBlobs } from '../../formats/blobs/writer.js'
import { withInput } from '../../formats/files/input.js'
import { checkMimeType, putBlob, readBlob } from '../../repo/blobs/store.js'
import { type ChangeFlags, changeOptions } from '../flags/changes.js'
import { describeCommand } from '../flags/help.js'
import { cid } from '../flags/values.js'
import type { Layout } from '../output/layout.js'
import { type Context, type Define, STDIN } from '../runtime/context.js'
import { readRepo } from '../runtime/sources.js'
import { writeRepo } from '../runtime/stores.js'

const FILES: Layout<BlobFile> = { columns: ['status', 'cid', 'file', 'records', 'reason'] }

const TALLY: Record<BlobFile['status'], string> = {
  stored: 'stored',
  written: 'written',
  held: 'already held',
  present: 'already there',
  unused: 'that no record names, left out',
  damaged: 'damaged',
  missing: 'missing',
}

export const define: Define = (blob, context) => {
  const { out, shell } = context
  describeCommand(
    blob,
    'store, read, export and import images and other media',
    ['blob put cat.jpg', 'blob export pictures --names'],
    'Blobs are kept in the store under their CID, and always checked against it.',
  )

  describeCommand(
    blob.command('put'),
    'store a file, and print the reference to put in a record',
    ['blob put cat.jpg', 'blob put captions.vtt --type text/vtt'],
    'A push uploads it with the first record that names it.',
  )
    .argument('<file>', 'a file, or - for standard input')
    .option('--type <type>', 'the media type, in place of the one that its content tells')
    .action(async (file: string, { type }: { type?: string }) => {
      const mimeType = type === undefined ? undefined : checkMimeType(type)
      const name = file === '-' ? STDIN : file
      const reference = await withInput(file === '-' ? shell.stdin() : file, name, (input) => {
        if (input.isFolder) throw new RepobaseError('usage', `${file} is a folder; blob import takes those`)
        if (input.start.length === 0) throw new RepobaseError('invalid_input', `${name} is empty`)
        out.progress(`Storing ${name}`, true)
        return writeRepo(context, { access: 'create' }, (repo) =>
          putBlob(repo, input.chunks(), { mimeType, name }),
        )
      })
      const json = JSON.stringify(reference)
      out.write(`${out.isForPerson ? out.screen.json(json) : json}\n`)
    })

  describeCommand(blob.command('get'), "print a blob's bytes", ['blob get bafkrei... > cat.jpg'])
    .argument('<cid>', 'as blobs lists it', cid)
    .action(async (cid: string) => {
      if (shell.stdout.terminal) {
        throw new RepobaseError('usage', 'a blob is binary; redirect the output to a file or a program')
      }
      await readRepo(context, { lazy: true }, (source) => readBlob(source, cid, (chunk) => out.write(chunk)))
    })

  describeCommand(
    blob.command('export'),
    'write the blobs that records name as files',
    ['blob export blobs', 'blob export pictures --names'],
    'Files that are already there are checked and kept. It exits 1 if a stored blob is damaged.',
  )
    .argument('<dir>', 'the folder, which is made if need be')
    .option('--names', "name each file by its record's date and rkey, with an extension, and not by its CID")
    .action(async (folder: string, { names }: { names?: boolean }) => {
      const onProgress = progressOf(context, 'Writing')
      const rows = await readRepo(context, { lazy: true }, (source) =>
        exportBlobs(source, folder, { names, onProgress }),
      )
      out.committed = true
      show(context, rows, `Exported to ${folder}`)
    })

  const importing = describeCommand(
    blob.command('import'),
    'store the files of a folder, and name those that are damaged or missing',
    ['blob import blobs', 'blob import blobs --dry-run'],
    'It knows a file by its hash, whatever its name. It exits 1 if a file that is named by a CID has other bytes.',
  ).argument('<dir>', 'a folder, as blob export or goat writes it')
  changeOptions(importing, false).action(async (folder: string, { dryRun }: ChangeFlags) => {
    const onProgress = progressOf(context, 'Reading')
    const rows = await writeRepo(context, { dryRun }, (repo) =>
      importBlobs(repo, folder, { dryRun, onProgress }),
    )
    show(context, rows, dryRun ? `Would import ${folder}` : `Imported ${folder}`)
  })
}

function progressOf({ out }: Context, verb: string): (done: number, total: number) => void {
  return (done, total) => out.progress(`${verb}: ${grouped(done)} of ${counted(total, 'file')}`)
}

/** A program gets every row, and a person those that need attention. */
function show(context: Context, rows: BlobFile[], deed: string): void {
  const { out } = context
  context.status = rows.some(({ status }) => status === 'damaged') ? 1 : 0
  const counts = Object.entries(TALLY).flatMap(([status, words]) => {
    const count = rows.filter((row) => row.status === status).length
    return count > 0 ? `${grouped(count)} ${words}` : []
  })
  const faults = rows.filter(({ status }) => status === 'damaged' || status === 'missing')
  const lines = faults.slice(0, out.screenful).map(describeFault)
  if (faults.length > lines.length) {
    lines.push(`… and ${faults.length - lines.length} more. For all, pipe the output.`)
  }
  if (out.isForPerson) for (const line of lines) out.write(`${out.safe(line)}\n`)
  out.written(FILES, rows, `${deed}: ${counts.join(', ') || 'no blobs'}.`)
}

function describeFault({ cid, file, records, reason = 'it is missing' }: BlobFile): string {
  return `✗ ${file ?? cid}: ${reason}${records.length > 0 ? `\n  used by ${records.join(', ')}` : ''}`
}
