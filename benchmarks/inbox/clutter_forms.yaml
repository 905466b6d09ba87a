# Mail around a message, in forms that hf_quasitree/augmentation does not write. Choose no setting on them.
# A language model wrote them. {text} is the message, and {other} and {third} are others, mostly with other labels.
Quoted reply:
  - "{text}\n\nOn Thursday 9 October 2025 at 08:12:44 BST, Northwind Care <care@northwind.example> wrote:\n\n> We are sorry for the wait. You asked: {other}\n> Is there anything else we can do?"
  - "{text}\n\n> Le 3 févr. 2026 à 17:05, Camille Roux a écrit :\n>\n> {other}"
  - "{text}\n\n-------- Original message --------\nFrom: Priya Raman <priya@post.example>\nDate: 14/03/2026 09:41 (GMT+00:00)\nTo: helpdesk@northwind.example\nCc: Olu Adeyemi\nSubject: Re: my query\n\n{other}"
  - "{text}\n\nGreta Lindqvist via Helpdesk wrote at 4:02pm yesterday:\n| {other}"
Thread:
  - "{text}\n\nOn 2 Apr 2026, at 11:20, Northwind <desk@northwind.example> wrote:\n> Could you tell us more?\n>\n> On 1 Apr 2026, at 19:03, Tomasz Nowak <t.nowak@post.example> wrote:\n>> {other}\n>>\n>>> {third}"
  - "{text}\n\n________________________________________\nFrom: Service Desk\nSent: Tuesday, 7 July 2026 3:15 PM\nTo: Okafor, Ngozi\nSubject: RE: RE: question\n\n{other}\n\nFrom: Okafor, Ngozi\nSent: Monday, 6 July 2026 8:01 AM\nTo: Service Desk\nSubject: question\n\n{third}"
Disclaimer:
  - "{text}\n\nThis e-mail and any attachments are confidential and intended solely for the addressee. If you have received it in error, please notify the sender immediately and delete it from your system. Any unauthorised use, disclosure or copying is prohibited. The company accepts no liability for any damage caused by viruses."
  - "{text}\n\nPRIVILEGED & PRIVATE. What you see above was sent by Harlow Finch LLP for the eyes of its named reader alone. Anyone else who comes across it should get in touch with our postmaster and then discard it. We cannot vouch for material that has crossed public networks."
  - "{text}\n\nNorthwind Trading is the trading name of Northwind Holdings, incorporated in Scotland (SC204417), whose principal place of business is 4 Quay Parade, Leith. We keep your details only as long as the law requires; our website explains your rights."
  - "{text}\n\nDer Inhalt dieser Nachricht ist ausschließlich für den bezeichneten Empfänger bestimmt. Jede Form der Kenntnisnahme, Veröffentlichung oder Vervielfältigung durch Dritte ist unzulässig."
Signature:
  - "{text}\n\nRespectfully,\nOlu Adeyemi\nRegional Facilities Supervisor\nHarlow Finch LLP\nt. 020 7946 0321 | m. 07700 900412\nharlowfinch.example"
  - "{text}\n\n-- \nDr. Greta Lindqvist, PhD\nDepartment of Marine Biology, Room 2.14\nUniversity of Umeå\ngreta.lindqvist@umu.example"
  - "{text}\n\nPriya\n\nSent from Yahoo Mail on my tablet"
  - "{text}\n\nFreundliche Grüße aus Köln\ni. A. Jörg Weißmüller\nDisposition\nRheinfracht KG · Hafenstraße 12 · 50678 Köln\nTelefon 0221 4710-0"
HTML:
  - "<html><head><meta charset=\"utf-8\"><style>p.MsoNormal {{ margin: 0cm; font-family: \"Calibri\", sans-serif; }}</style></head><body lang=\"EN-GB\"><div class=\"WordSection1\"><p class=\"MsoNormal\">{text}<o:p>&nbsp;</o:p></p></div></body></html>"
  - "<div dir=\"ltr\"><span style=\"color:rgb(34,34,34);font-size:12.8px\">{text}</span><br clear=\"all\"><div><br></div></div>"
  - "<table width=\"100%\" cellpadding=\"0\" border=\"0\"><tr><td align=\"left\" bgcolor=\"#ffffff\">{text}</td></tr></table><img src=\"https://track.example/open.gif?id=83412\" width=\"1\" height=\"1\">"
Stack trace:
  - "{text}\n\nTraceback (most recent call last):\n  File \"manage.py\", line 22, in <module>\n    execute_from_command_line(sys.argv)\n  File \"/usr/lib/python3.11/socket.py\", line 851, in create_connection\n    raise exceptions[0]\nOSError: [Errno 113] No route to host"
  - "{text}\n\nFATAL EXCEPTION: main\nProcess: uk.northwind.mobile, PID: 8814\njava.lang.IllegalStateException: Fragment not attached to a context.\n  at androidx.fragment.app.Fragment.requireContext(Fragment.java:919)\n  at android.os.Looper.loop(Looper.java:223)"
  - "{text}\n\npanic: runtime error: slice bounds out of range [5:3]\n\ngoroutine 17 [running]:\nmain.(*Ledger).flush(0xc0000a6000)\n\t/src/ledger/flush.go:88 +0x1d4\nexit status 2"
  - "{text}\n\nNoMethodError (undefined method `strip' for nil:NilClass):\n  app/models/profile.rb:41:in `normalise'\n  app/controllers/profiles_controller.rb:17:in `update'"
Order number:
  - "{text} Purchase no: 7741-20984-GB"
  - "PO 55120983 // {text}"
  - "{text}\n\nRMA code: X9K-44T-071, placed 12/05/2026"
  - "[NW-2026-031877] {text}"
A whole mail:
  - "Good day to you,\n\n{text}\n\nMuch appreciated,\nTomasz Nowak\nNowak Joinery | 01632 960551\n\nThe sender does not waive any rights by misdirected delivery; kindly let us know and remove it.\n\nOn 5 May 2026 14:30, Northwind <desk@northwind.example> wrote:\n> Your enquiry 90417 was: {other}"
  - "<div dir=\"ltr\">Howdy,<br><br>{text}<br><br>Talk soon,<br>Greta</div><br><div class=\"gmail_quote\"><div dir=\"ltr\" class=\"gmail_attr\">On Sat, 6 Jun 2026 at 10:02, Northwind &lt;<a href=\"mailto:desk@northwind.example\">desk@northwind.example</a>&gt; wrote:<br></div><blockquote class=\"gmail_quote\">{other}</blockquote></div>"
All quotation:
  - "> {text}"
  - "---------- Forwarded message ----------\nFrom: Priya Raman <priya@post.example>\nDate: Fri, 8 May 2026 at 07:55\nSubject: question\nTo: <desk@northwind.example>\n\n{text}"
