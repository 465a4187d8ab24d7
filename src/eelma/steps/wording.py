"""How programs say that they failed: plain words in many languages, and the conventions of common tools."""

import re

from eelma.lazy import regex

_FLAGS = re.IGNORECASE | re.VERBOSE

# "Error" and "failed", as a message begins with them.
_ERROR = r"""error|exception|err|fatal|failure|failed|panic|aborted|fehler|fehlgeschlagen|ausnahme|erreur
    |[ée]chec|errore|erro|falha|fallo|fout|mislukt|fel|feil|fejl|virhe|błąd|chyba|hiba|eroare|hata|greška
    |napaka|klaida|kļūda|viga|kesalahan|galat|gagal|ralat|lỗi|σφάλμα|ошибка|сбой|помилка|грешка|hitilafu
    |خطأ|خطا|שגיאה|त्रुटि|ত্রুটি|ข้อผิดพลาด|\w{0,8}エラー|오류|에러|실패
    |(?!没有|沒有|无|無|未)[\u3400-\u9fff]{0,6}(?:错误|錯誤|失败|失敗|异常|異常|出错)"""
_OF_WHAT = r"""fatal|syntax|parse|runtime|internal|server|tool|mcp|api|http|sql|validation|execution|uncaught
    |php\ \w+"""

# The start of a line that is an error message.
ERROR_LINE = regex(
    rf"""[❌⛔🚫] | [^\w\n]{{0,12}}+(?:
        (?:(?-i:[\w.$]{{1,120}}(?:Error|Exception|Denied|NotFound|DoesNotExist))
          | (?:(?:{_OF_WHAT})[ _])?(?:{_ERROR}))
        (?:\ ?[(\[]?[A-Z]{{0,5}}-?[1-9]\d*[)\]]?(?:\ \(\w+\))?)?[\]*]{{0,2}}\ ?
        (?:[:：](?!\s*(?:null|\(?none\)?|false|0|no|nil|keine?r?|aucune?|ningun[oa]|нет|无|なし
            |\d\.\d+(?:e-?\d+)?)\s*(?:[,;}}]|$))
          | [!！，] | [-–—]\  | [.。]?\s*$ | \(.*\)\.?$ | ["']:\ ?["']\w)
      | (?:error|fatal|failed)\] | (?:tool_use_|tool_)?error>
      | (?:error|exception)\ (?:while|when|in|at|during|on|from|(?!handl|logg|report|track)\w+ing)\b
      | fehler\ bei | erreur\ (?:lors|de|d') | erro(?:r|re)?\ (?:al|ao|de|di|durante|nel)\b | ошибка\ при
      | traceback\ \(most\ recent\ call\ last\)
      | an?\ (?:\w+\ )?(?:error|exception)\ (?:has\ )?occurred
      | something\ went\ wrong | (?:es\ ist\ )?ein\ fehler | une\ erreur | произошла\ ошибка
      | (?:se\ produjo|ha\ ocurrido|ocurrió|ocorreu|si\ è\ verificato)\ u[nm]\ erro
      | command\ \S+\ not\ found | too\ many\ requests | missing\ (?:required|argument|parameter)
      | (?:invalid|unknown|unrecogni[sz]ed|illegal|unsupported|no\ such)
        \ (?:action|command|tool|function|move|argument|option|input|syntax|parameter)
      | (?:failed|unable)\ to\ \w
      | (?-i:E\d{{1,4}}:\ |E:\ |E(?:NO[A-Z]{{3,6}}|[A-Z]{{2,3}}DIR|ACCES|PERM|EXIST|CONN[A-Z]+):\s
          |ORA-\d+:|npm\ (?:ERR!|error))
      | (?:http(?:/[\d.]+)?|status(?:\ code)?:?)\ [45]\d\d\b
      | (?:html>.{{0,80}}<title>)?[45]\d\d:?
        \ (?:bad|unauthori|forbidden|not\ |internal|too\ many|service|gateway|client|server)
    )""",
    _FLAGS,
)

# What a short answer holds when it refuses.
REFUSAL = regex(
    r"""\b(?<![./-])(?<!\b0\ )(?<!\bno\ )(?<!\bnot\ )(?:
          denied | refused | rejected | declined | failed
        | failure | incorrect | invalid | unauthori[sz]ed | forbidden
        | wrong\ (?:password|pin|code|user|arg|number|type|format)\w*
        | not\ (?:found|allowed|permitted|authori[sz]ed|recogni[sz]ed|applied|supported|installed|defined
            |valid|a\ (?:valid|directory|git)|in\ the\ sudoers|be\ (?:found|\w+ed)|logged\ in|authenticated
            |approved|available|possible|enough|unique|writable)
        | (?:does|do|did)(?:\ not|n't)\ (?:exist|match|appear|apply|understand|have\ (?:permission|access))
        | no\ such | unreachable | timed\ out | try\ again | cannot | can't | could(?:\ not|n't) | unable\ to
        | may\ not\ run | (?:syntax|parse)\ error | segmentation\ fault | no\ replacement\ was
        | (?:password|authentication|login|permission)\ (?:is\ )?required | must\ be\ (?:root|run\ as|logged)
        | is\ read-only | read-only\ file | must\ be\ unique | nothing\ was\ changed | request\ timeout
        | already\ exists | exceeds\ (?:the\ )?(?:max|limit)\w* | unrecogni[sz]ed\ option
        | insufficient | limit\ exceeded | no\ route\ to | no\ space\ left
        | verweigert | fehlgeschlagen | ungültig\w* | keine\ berechtigung | existiert\ nicht
        | konnten?\ nicht | nicht\ (?:gefunden|erlaubt|möglich|berechtigt|vorhanden)
        | refusée?s? | introuvable | échoué | invalide | impossible\ de? | n'existe\ pas | aucun\ fichier
        | non\ (?:autorisée?|trouvée?|valide|accordée)
        | denegad[oa] | rechazad[oa] | inválid[oa] | no\ (?:se\ (?:puede|pudo|encontró|encuentra)|existe)
        | (?:no|não)\ (?:encontrad|válid|autorizad|permitid)[oa]
        | no\ tienes?\ permiso | (?:sem|não\ tem)\ permissão
        | n'avez\ pas\ (?:l'|la\ |les\ )(?:autoris|permis|droit)\w+
        | negad[oa] | falhou | não\ (?:foi\ possível|existe)
        | negat[oa] | fallit[oa] | impossibile | non\ (?:trovat[oa]|valid[oa]|esiste|(?:riusc|consent)it[oa])
        | geweigerd | mislukt | ongeldige? | niet\ (?:gevonden|toegestaan)
        | nekad | misslyckades | hittades\ inte | nektet | nægtet | mislykte?s
        | estetty | epäonnistui | ei\ löy\w+
        | odepřen\w? | nenalezen\w? | selhal\w?
        | megtagadva | sikertelen | nem\ található | refuzat | eșuat
        | δεν\ (?:επιτρέπεται|βρέθηκε) | απέτυχε | נדחתה? | נכשלה? | לא\ נמצא
        | odmowa | nie\ (?:znaleziono|można|udało|istnieje) | brak\ dostępu
        | reddedildi | bulunamadı | başarısız | geçersiz
        | ditolak | tidak\ ditemukan | từ\ chối | không\ tìm\ thấy
        | отказано | заборонено | запрещ[её]н\w? | невозможно
        | недостаточно | нет\ (?:доступа|прав) | неверн\w+
        | не\ (?:найден\w?|удалось|существует|знайдено|вдалося)
        | مرفوض | فشل | غير\ موجود | अस्वीकृत | विफल
    )\b(?![./-]\w|["']?\s*[:=]\s*(?:0\b|false|null|none|\[\]))
    | 拒绝 | 拒絕 | 失败 | 失敗 | 找不到 | 未找到 | 不存在 | 无法 | 無法 | 无效 | 無効
    | 权限不[足够] | 没有权限 | 没有那个
    | 拒否 | 見つかりません | できません | 権限がありません | 存在しません | エラーが発生
    | ไม่พบ | ล้มเหลว | ปฏิเสธ | 거부 | 실패 | 수\ 없습니다 | 권한이\ 없 | 오류가\ 발생""",
    _FLAGS,
)

# Where those words say that nothing went wrong, or warn of what an action means.
DENIAL = regex(
    r"""\b(?<!=)(?:(?:0|no|none\ of(?:\ the)?(?:\ \d+)?|without|aucune?|keine?|ningún)\ (?:[\w']+\ ){0,2}
          (?:fail|échoué|fehlgeschlagen|invalid|rejected)
        | cannot\ be\ undone | failure\ rate | ошибок\ не | errors?\ (?:were\ )?not\ found)
      | (?:失败|失敗|실패)[:：\ ]*0(?!\d)
      | (?<!\d)0\ ?[个件개]?\ ?(?:失败|失敗|실패) | エラーは見つかりません""",
    _FLAGS,
)

# A line of a list, a table or a search's hits, or a warning. Whatever words it holds, it is no verdict.
ENTRY = regex(
    r"""\s*+(?:[-*•✓✔]\ |\d{1,3}[.)]\ |\[[\ x]\]\ |\d+[\t→:]\D|\?\?\ |(?:title|subject):\ )
      | \s*+(?!.*\[[-!]\])\S+(?:\ \S+)?(?:\ {2,}+|\t)\S+(?:\ \S+)*(?:\ {2,}+|\t)\S | .*\bwarn(?:ing)?[:\ ]""",
    _FLAGS,
)

# Those of these words that an ordinary answer may hold within a sentence.
IN_PASSING = regex(
    r"""(?<=\w\ )(?:cannot|can't|failed|failure|invalid|incorrect|rejected|declined|insufficient
        |not\ (?:allowed|permitted|available|possible|enough))(?=,|\ \w)
      | (?<=\w\ )(?:status|state):\ \w+""",
    _FLAGS,
)

# An editor's answer when it cannot tell where to edit.
NO_EDIT = regex(
    r"""(?!.*\b(?:replaced|edited|updated)\b)[\w\ '`"]{0,60}?
        \b(?:(?:multiple|no|\d+)\ (?:match(?:es)?|occurrences|changes\ (?:to|were))|modified\ since
          |not\ been\ read|(?:appears|occurs)\ \d+\ times)\b""",
    _FLAGS,
)

# A line with which a shell, a compiler, a build or a test runner ends when it has failed.
CRASH_LINE = regex(
    r"""(?:[^\s:]{1,200}+(?::\d+){1,2}|[^\s:(]{1,200}+\(\d+,\d+\)|[\w./-]{1,60}+):\ (?:fatal\ )?error\b
      | (?:fatal|error|ERROR)(?:\[\w+\])?:\ (?![\d.]+$) | npm\ (?:ERR!|error) | make(?:\[\d+\])?:\ \*\*\*
      | panic:\ \S | thread\ '[^']*'.{0,20}\ panicked | Exception\ in\ thread\ "
      | Segmentation\ fault | Aborted\b | Killed$ | Died\ at\ | \S+\.go:\d+:\d+:\s
      | \S+\.rb:\d+:in\ .*\([\w:]+Error\)$
      | FAIL(?:ED)?(?:[\t:]|\ \(|$) | (?:\[\w+\]\ )?BUILD\ FAIL | test\ result:\ FAILED
      | Execution\ halted | CONFLICT\ \(
      | .{0,200}(?:command\ not\ found|is\ not\ recognized\ as\ (?:an?|the)\ |:\ No\ module\ named\ \S+$)
      | .{0,200}:\ (?:\[Errno\ \d+\]\ )?(?:No\ such\ file\ or\ directory|Permission\ denied|not\ found)\.?$
      | \+\ (?:CategoryInfo|FullyQualifiedErrorId)\ """,
    re.VERBOSE,
)

# A count of failures, as test runners, compilers and linters give it at the end, perhaps above a few others.
TALLY = regex(
    r"""\W*+(?:(?:Tests?(?:\ \w+)?|Summary|Ran|Found):?\ +)?(?:[\d%.]+\ (?:\w+\ )?\w+(?:,\ |\ \|\ |\ \())*
        [1-9]\d*\ (?:tests?\ )?(?:failed|failing|failures?|errors?)(?:$|[,.]|\ (?:in\ \d|out\ of|[=|(]))
      | (?=.*\b(?:Tests(?:\ run)?|Passed):).*\b(?:Failures|Failed|Errors):\ +[1-9] | [#ℹ]\ fail\ [1-9]""",
    re.VERBOSE,
)
# The last line of a test runner that found no fault, whatever its tests printed.
PASSED = regex(
    r"(?:OK|PASS(?:ED)?)(?: \(.*\))?$|ok\s+\S+\s+[\d(]|\W*\d+ pass(?:ed|ing)\b(?!.*\b(?:fail|error))"
)

# A line that tells only that something failed. Another line may say why.
SUMMARY = regex(r"^[Uu]sage: |^FAIL\w*(?: \(|$)|\d (?:failed|failing|errors?)\b")

TESTS_FAILED = regex(r"^FAILED (?:\((?:failures|errors)=|\S+::)|\d (?:failed|failing)\b|\d errors? in \d")

# Errors that show how far a command got: a server or a program answered, or the shell could not read it.
STATUS = regex(r"(?<!port )\b[45]\d\d\b")
REACHED = regex(r"^[\w./-]+: |Error\b.*:")
NOT_RUN = regex(r"sh: .{0,30}(?:[Ss]yntax error|unexpected EOF|parse error)")

# The parts of a stack trace. Python names its exception below the frames, and other languages above them.
EXCEPTION = regex(r"(?:E\s+|Uncaught )?[\w$.]*(?:Error|Exception|Interrupt)(?::|$| \[)")
PYTHON_FRAME = regex(r'\s*File [\w"</].*\d|\s*Cell In|Traceback \(most')
PYTHON_EXCEPTION = regex(r"(?:\w+\.)*[A-Z][a-z]+[A-Z]\w+(?:: |$)|Exception\b|(?:\w+\.)+\w+: ")
OTHER_FRAME = regex(r"\s+(?:at \S.*[\d)]$|from \S+:\d+:in)")

# What a program says under its own name without having failed.
REMARK = regex(
    r"""\b(?:warning | note | info | notice | creat(?:ed|ing) | remov(?:ed|ing) | entering | leaving
        | binary\ file | nothing\ to\ be\ done | up\ to\ date | using | version | ignoring | appending
        | connect(?:ed|ing) | listening)\b""",
    _FLAGS,
)

SUCCESS = regex(r"(?<!not )\b(?:success\w*|succeeded|ok|no output)\b", re.IGNORECASE)

_CODE = r"(?:exit|return)[ _-]?(?:code|status)|rc"
EXIT_KEY = regex(_CODE, re.IGNORECASE)
# A whole line that states an exit code.
EXIT_LINE = regex(
    rf"""^[\[(<]?(?:
        (?:{_CODE})(?:>|=|:\ *|\ )
      | (?:(?:the\ )?(?:command|process|script|shell|program)\ )?(?:exited|finished|completed|failed|ended)
        \ with\ (?:non-zero\ )?(?:{_CODE}|code|status):?\ ?
      | (?<=[\[(])exit[ :=]\ ?
    )(-?\d{{1,10}})(?:</\w+>.*|[.\])>]{{0,2}}(?:\ \([\w ]+\))?:?\ *\r?$)""",
    _FLAGS | re.MULTILINE,
)
