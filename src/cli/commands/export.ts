import { Option } from 'commander'
import { existsSync, statSync } from 'node:fs'
import { type Curve, readSigningKey, type SigningKey } from '../../atproto/signing-keys.js'
import { RepobaseError } from '../../base/errors.js'
import { LIMITS } from '../../base/limits.js'
import { counted } from '../../base/wording.js'
import { type ExportOptions, exportSource } from '../../formats/export.js'
import { FORMATS, WRITABLE_KINDS } from '../../formats/table.js'
import type { ExportSummary } from '../../formats/export-pass.js'
import { describeCommand } from '../flags/help.js'
import { type SourceFlags, sourceOptions } from '../flags/source.js'
import { choice } from '../flags/values.js'
import type { Context, Define } from '../runtime/context.js'
import { locate } from '../runtime/locations.js'
import { readRepo } from '../runtime/sources.js'
import { curveOption } from './keygen.js'

type Flags = SourceFlags &
  Pick<ExportOptions, 'as' | 'force' | 'allowGaps'> & { signingKey?: string; curve?: Curve }

export const define: Define = (command, context) => {
  describeCommand(
    command,
    'write the repo as a signed CAR, JSON, a folder or SQL tables',
    [
      'export fixed.car --signing-key key.txt',
      'export records.ndjson --db alice.car',
      'export unpacked --as dir',
      'export tables.sqlite',
    ],
    'A repo whose records are still the imported ones needs no key: its commit is reused.',
  )
    .argument('<file>', 'where to write, or - for standard output')
    .addOption(
      choice(new Option('--as <kind>', 'the format, where the extension does not tell'), WRITABLE_KINDS),
    )
    .option('--signing-key <file>', 'sign a new commit with this private key, in hex or multibase')
    .addOption(curveOption('the curve of a hex key'))
    .option('--allow-gaps', 'sign although a salvage lost records')
    .option('--force', 'replace an existing file')
  sourceOptions(command).action(async (file: string, flags: Flags) => {
    const { out, shell } = context
    const signer =
      flags.signingKey === undefined ? undefined : await loadKey(context, flags.signingKey, flags.curve)
    if (file === '-' && flags.as && FORMATS[flags.as].form === 'binary' && shell.stdout.terminal) {
      throw new RepobaseError(
        'usage',
        `the ${flags.as} format is binary; name a file, or redirect the output`,
      )
    }
    if (file !== '-') {
      for (const used of [(await locate(context)).location, flags.signingKey]) checkDistinct(file, used)
    }

    const summary = await readRepo(context, flags, (source) =>
      shell.interruptible((signal) => {
        out.progress(`Writing ${file}`, true)
        return exportSource(source, file === '-' ? (piece) => out.write(piece) : file, {
          ...flags,
          signer,
          signal,
          now: shell.clock(),
        })
      }),
    )
    out.committed = file !== '-'
    const { records, data, rev, reused, scratch } = summary
    if (scratch > 0) {
      out.note(`Left out ${counted(scratch, 'record')} with a TTL, which only NDJSON can hold.`)
    }
    const commit = data
      ? `\n${reused ? 'the imported commit' : `signed by ${signer?.didKey}`}, rev ${rev ?? 'none'}\ndata ${data}`
      : ''
    if (file !== '-') {
      out.one<ExportSummary>(
        { columns: data ? ['records', 'data', 'rev'] : ['records'] },
        summary,
        `Exported ${counted(records, 'record')} to ${file}${commit}`,
      )
    }
  })
}

async function loadKey(context: Context, file: string, curve?: Curve): Promise<SigningKey> {
  // A key typed in place of its file must not come back in "no such file".
  if (/^(z\w{45,}|(0x)?[\da-f]{64})$/i.test(file)) {
    throw new RepobaseError('usage', '--signing-key takes a file that holds the key, or - for standard input')
  }
  const [bytes] = await context.read(file, LIMITS.smallFileBytes)
  return readSigningKey(bytes, curve)
}

function checkDistinct(file: string, used: string | undefined): void {
  const [a, b] = [file, used ?? ''].map((path) => existsSync(path) && statSync(path))
  if (a && b && a.ino === b.ino && a.dev === b.dev) {
    throw new RepobaseError('usage', `${file} is being read by this export; name another file`)
  }
}
