import { tidTime } from '../../atproto/tid.js'
import { grouped } from '../../base/wording.js'
import { type Info, infoOf } from '../../inspect/info.js'
import { describeCommand } from '../flags/help.js'
import { type AllFlag, allReposOption, namesMany, SOURCES_OR_DB } from '../flags/many.js'
import { type SourceFlags, sourceOptions } from '../flags/source.js'
import type { Layout } from '../output/layout.js'
import type { Define } from '../runtime/context.js'
import { readSource } from '../runtime/sources.js'

const INFO: Layout<Info> = {
  columns: [
    'did',
    'rev',
    'records',
    'tombstones',
    'collections',
    'bytes',
    'gaps',
    'kind',
    'commit',
    'data',
    'prev',
    'version',
    'proven',
    'blobsHeld',
    'blobsMissing',
  ],
  table: (screen) => [
    { title: 'kind', text: (info) => info.kind },
    { title: 'did', text: (info) => info.did ?? 'none yet' },
    { title: 'rev', text: ({ rev }) => rev && `${rev} (${screen.when(tidTime(rev))})` },
    { title: 'commit', text: ({ commit, version }) => commit && `${commit} (v${version})` },
    { title: 'data', text: (info) => info.data },
    { title: 'prev', text: (info) => info.prev },
    { title: 'proven', text: ({ commit, proven }) => commit && (proven ? 'yes' : 'no') },
    { title: 'collections', text: (info) => info.collections },
    { title: 'records', text: (info) => info.records },
    { title: 'size', text: (info) => screen.bytes(info.bytes) },
    { title: 'tombstones', text: (info) => info.tombstones },
    {
      title: 'blobs',
      text: ({ blobsHeld: held, blobsMissing: missing }) =>
        held || missing ? `${grouped(held!)} held, ${grouped(missing!)} missing` : null,
    },
    { title: 'gaps', text: (info) => info.gaps || null },
  ],
}

export const define: Define = (command, context) => {
  describeCommand(command, 'show the DID, the last commit and the counts', [
    'info',
    'info alice.car',
    'info backups/',
  ]).argument('[sources...]', SOURCES_OR_DB)
  sourceOptions(allReposOption(command)).action(async (locations: string[], flags: SourceFlags & AllFlag) => {
    if (await namesMany(locations, flags)) {
      return (await import('../many/questions.js')).showInfoOfMany(context, locations, flags, INFO)
    }
    context.out.one(INFO, await readSource(context, locations.at(0), flags, infoOf))
  })
}
