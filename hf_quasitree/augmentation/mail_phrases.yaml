# What surrounds a message in an inbox, by language. Entries are parted by " | ". Written by a language model.
#   openings, addressees, closings   a greeting and a sign-off
#   wrote, separators, headers       what starts a quoted mail. The headers are From, Sent, To and Subject,
#                                    with other names for each after a slash
#   roles, footers, notices          lines of a signature, and sentences of a disclaimer
#   references                       what stands before an order's number
en:
  openings: >-
    Hi | Hello | Hey | Dear | Good morning | Good afternoon | Good evening | Greetings | Morning | Hiya | Hi again |
    Happy Monday | Hello again | Hey hey | Yo | Evening | Afternoon | Dearest | Warm greetings | Happy Friday |
    Happy new year | Attention | Ahoy | Excuse me | Pardon me | Quick one | Me again | How are you | How is it going |
    Nice to meet you | Welcome back
  addressees: >-
    team | all | there | everyone | guys | folks | support | support team | customer service | Sir | Madam |
    Sir or Madam | friends | colleagues | everybody | you lot | mate | my friend | ladies and gentlemen | help desk |
    lovely humans | whoever reads this
  closings: >-
    Thanks | Thank you | Many thanks | Thanks in advance | Thanks a lot | Thank you very much | Thanks for your help |
    Regards | Best regards | Kind regards | Warm regards | Best | Best wishes | All the best | Cheers | Sincerely |
    Yours sincerely | Thx | Yours faithfully | Have a nice day | Take care | Bye | Looking forward to your reply |
    Sent from my phone | Warmly | Have a great day | Have a good one | Thanks so much | I appreciate your help |
    With gratitude | Yours truly | See you | Let me know | Stay well | Enjoy your weekend | Love | Gratefully |
    Cordially | Kindly | Ta | Later | Ciao | Peace | Hugs | Xoxo | Until next time | Bye for now | Be well | Stay safe |
    Good luck | Good night | With thanks | Thanks a million | Bless you | I am grateful | That is all | Keep in touch |
    Hope to hear back | Happy holidays | Your loyal customer | Over and out
  courtesies: >-
    I hope you are well | Hope all is well | Hope you're doing well | Sorry to bother you | Thanks for your reply |
    Thank you for getting back to me | Following up on my last email | Sorry for the late reply
  wrote: >-
    On {date}, {name} wrote: | On {date} at {time}, {name} <{address}> wrote: | {name} wrote: |
    {name} <{address}> wrote on {date}: | On {date} {time} {address} wrote: | Quoting {name} <{address}>: |
    {name} <{address}> writes: | In a message dated {date}, {address} writes: | ---- On {date} {name} wrote ---- |
    {date} {time} {name} <{address}>: | {name} said on {date}: | {name} ({company}) replied on {date}, {time}: |
    At {time} on {date} you wrote: | {name} commented on {date}:
  separators: >-
    Original Message | Forwarded message | Reply message | Original email | Previous message | Begin forwarded message |
    Reply above this line | Please type your reply above this line | Earlier in this thread | Message history
  headers: From | Sent/Date | To/To/Cc/Reply-To | Subject
  roles: >-
    Account Manager | Senior Analyst | Head of Operations | Sales Director | Office Manager | Software Engineer | CEO |
    Founder | Marketing Lead | Customer Success | Project Coordinator | Partner | Finance Department | Legal Counsel |
    HR Business Partner | Consultant | Executive Assistant | Vice President, Product | Purchasing | Research Fellow
  footers: >-
    Sent from my iPhone | Sent from my Android device | Get Outlook for iOS | Sent from Mail for Windows |
    Sent from my Samsung Galaxy smartphone | Sent from my mobile, please excuse any typos | Follow us on LinkedIn and Twitter |
    Book a meeting with me | Office hours: Monday to Friday, 9am to 5pm | Pronouns: she/her | Visit our website |
    I work flexible hours, so please do not feel that you must reply outside yours | Winner of the 2021 excellence award |
    Sent with a secure email service | Like us on Facebook | Download our app | Out of office on Fridays
  notices: >-
    This message is confidential and may be legally privileged. |
    The information in this email is meant only for the person or entity to which it is addressed. |
    If you are not the intended recipient, please tell the sender and destroy all copies. |
    If this reached you by mistake, you must not read, copy, forward or act on it. |
    Any review, retransmission, dissemination or other use of this communication is strictly prohibited. |
    CONFIDENTIALITY NOTICE: this transmission, including attached files, contains proprietary material. |
    DISCLAIMER: The views and opinions expressed are the author's own and do not necessarily represent those of {company}. |
    {company} is not liable for any loss or damage arising from the use of this mail or its attachments. |
    Internet communications cannot be guaranteed to be secure or free of errors, and may be intercepted, corrupted or delayed. |
    This email has been scanned for viruses and malware by antivirus software. |
    It is the recipient's responsibility to check for malicious code before opening anything. |
    Please consider the environment before printing. | Think green: do you really need to print this e-mail? |
    {company} is a limited company registered in England and Wales under number {number}. |
    Registered office: {street}. VAT no. {number}. | Authorised and regulated by the financial supervisory authority. |
    Calls and emails may be monitored and recorded for training, security and compliance purposes. |
    We process personal data in accordance with our privacy policy and applicable data protection law. |
    To learn how we handle your information, read the privacy notice at {site}. |
    You are receiving this because you signed up on our website. | To unsubscribe or manage your preferences, click here. |
    Copyright {company}. All rights reserved. | Terms and conditions apply. |
    Nothing herein constitutes an offer, legal or investment advice, or a binding contract. |
    No employee or agent is authorised to conclude any agreement on behalf of the firm by electronic mail. |
    CAUTION: This email originated from outside the organization. |
    Do not click links or open attachments unless you recognize the sender and know the content is safe. |
    Beware of fraud: we will never ask for your password or tell you of new bank details by email. |
    This is an automatically generated notification, and the mailbox is not monitored. |
    Unauthorized disclosure or distribution may be unlawful and result in civil or criminal penalties. |
    Should you have received this in error, kindly inform us immediately by return and erase the original from your computer. |
    IMPORTANT: The contents hereof are private, and protected by professional secrecy and copyright. |
    Receipt by anyone other than the named addressee is not a waiver of any privilege. |
    This correspondence may contain protected health information, and may be subject to public records requests. |
    Although reasonable precautions have been taken, no warranty is given as to accuracy or completeness. |
    {company} operates under licence, and is a member of a group of independent firms, each a separate legal entity. |
    A list of the partners and directors may be inspected at our head office at {street}. |
    Whatever is written here stays the property of {company}, and may not be shown or passed on to outsiders. |
    Were you not supposed to get this? Then do tell our administrator, and throw it away unread. |
    We take no responsibility for changes made to this note after it left our servers. |
    Data sent over the open internet can be seen or tampered with by third parties along the way. |
    Records of our dealings with you are stored and retained for the statutory period. |
    You have the right to object, and to ask us to correct or erase what we hold about you. |
    Statements by our staff are personal unless confirmed in a signed letter from an officer of the business. |
    Any quotation is subject to contract and to our standard terms of sale, which are available on request. |
    Service of court documents or formal notices by electronic means is not accepted. |
    Past performance is no guide to future returns, and this is not tax advice. |
    {company} is a registered charity and an equal opportunities employer, established in {number}. |
    For the attention of the individual named above only, and not for onward circulation. |
    Classification: internal and restricted. Handle in line with corporate policy. |
    By reading further you agree to keep it secret and to make no use of it whatsoever. |
    Our organisation, its subsidiaries and affiliates reserve all remedies in respect of misuse. |
    Sensitive content may be enclosed, which the law protects against disclosure to the public. |
    The council may have to disclose its correspondence in answer to a request for information. |
    Messages to and from this government address are public records, and are archived. |
    Our school is committed to safeguarding and promoting the welfare of children. |
    Patient details enclosed here must be kept in confidence, as federal and state rules demand. |
    We acknowledge the traditional owners of the land on which we live and work. |
    Liability is limited by a scheme approved under professional standards legislation. |
    No attorney-client relationship arises from this exchange, and no reliance should be placed on it. |
    Any tax guidance above was not written to be used for avoiding penalties. |
    Insurance cover cannot be bound, altered or cancelled by email or voicemail. |
    We do not accept orders or instructions to trade securities that are left by electronic message. |
    The value of investments can fall as well as rise, and your capital is at risk. |
    Eligible deposits are protected by the national compensation scheme. |
    {company} is an appointed representative of a firm entered on the financial services register. |
    All offers are made without prejudice, and remain subject to approval by the board. |
    Prices shown exclude tax and shipping, and errors and omissions are excepted. |
    All business is undertaken under the standard conditions of the freight association, which limit our liability. |
    Property particulars are given in good faith, and form no part of any agreement. |
    {company} and its logo are trademarks, used here with permission. |
    {company} is a brand of a corporation formed under the laws of Delaware, with headquarters at {street}. |
    Chamber of commerce entry {number}. Place of jurisdiction and managing directors are listed at {site}. |
    The word partner refers to a member of the partnership, or to an employee of equivalent standing. |
    This is an attempt to comply with export control regulations, and technical data must not leave the country. |
    We collect contact information in order to answer enquiries, and share it with nobody else. |
    Our lawful basis for holding your name and address is legitimate interest. |
    You may withdraw your consent at any time, or complain to the data protection commissioner. |
    Questions about privacy should go to our compliance officer at {address}. |
    To stop getting these mailings, reply with the word remove in the subject line. |
    Add us to your safe senders, so that our newsletters reach your inbox. |
    Trouble viewing this? Open it in your browser. |
    This footer confirms that the content was checked by our security gateway and found to be clean. |
    You don't often get email from {address}. Learn why this is important. |
    EXTERNAL SENDER: take care with links, and report anything suspicious to the IT department. |
    Cybercrime warning: always confirm payment details with us by phone before you transfer any money. |
    We will not be held responsible if funds are sent to a wrong account. |
    Email is not a safe channel, so never include card numbers or other sensitive details in a reply. |
    By writing back you accept the risks of unencrypted transmission. |
    The integrity of this text cannot be assured, and the sender declines all responsibility if it was falsified. |
    Attachments are opened at your own risk, and we recommend that you run your own checks. |
    Neither the author nor the employer answers for harm to your systems, however it was caused. |
    Staff are forbidden to make defamatory remarks, and any such remark is outside the scope of their employment. |
    Matters that do not relate to our official business are neither given nor endorsed by us. |
    Traffic on our network is logged, and may be read by persons other than the one you wrote to. |
    Only the party identified in the heading has permission to look at these pages. |
    Everybody else must refrain from printing, saving, quoting or publishing any portion. |
    In the event of a wrong delivery, we would be grateful if you would call us and wipe the item from your device. |
    Has this landed with the wrong person? We apologise, and ask you to let us know and get rid of it. |
    Accidental receipt gives you no rights in the material, and misuse may lead to prosecution. |
    STRICTLY PERSONAL AND COMMERCIAL IN CONFIDENCE. | NOTICE TO RECIPIENT: | Legal information: | Small print: |
    The above is a draft for discussion, has not been audited, and may change without notice. |
    Forward-looking statements involve uncertainty, and actual results may differ materially. |
    This footer and the duties that it describes are governed by the law of the country where we are established. |
    Where translations differ, the English version prevails. |
    Save paper, water and trees by leaving this on the screen. |
    We are proud to be a carbon neutral, living wage employer that values diversity and inclusion. |
    Abuse of our colleagues will not be tolerated, and may lead us to end the conversation. |
    Thank you for your cooperation. | For our full legal notice, see {site}.
  references: >-
    Order | Order number | Order no. | Order ID | Ref | Reference | Ticket | Case | My order number is | Invoice |
    Customer no. | Booking reference | Tracking number | ID | Account number | Request | Transaction ID | Confirmation code
de:
  openings: Hallo | Guten Tag | Guten Morgen | Sehr geehrte | Liebes | Moin
  addressees: zusammen | Team | Damen und Herren | Leute
  closings: Danke | Vielen Dank | Viele Grüße | Mit freundlichen Grüßen | Liebe Grüße | Gruß | LG | Beste Grüße
  wrote: "Am {date} um {time} schrieb {name} <{address}>: | Am {date} schrieb {name}: | {name} hat am {date} geschrieben:"
  separators: Ursprüngliche Nachricht | Weitergeleitete Nachricht | Original-Nachricht
  headers: Von | Gesendet | An | Betreff
  roles: Geschäftsführer | Vertrieb | Projektleiterin | Buchhaltung | Kundenservice | Leiter Einkauf
  footers: Von meinem iPhone gesendet | Gesendet von meinem Smartphone | Besuchen Sie uns im Internet
  notices: >-
    Diese E-Mail enthält vertrauliche und rechtlich geschützte Informationen. |
    Wenn Sie nicht der richtige Adressat sind, informieren Sie bitte sofort den Absender und vernichten Sie diese Nachricht. |
    Das unerlaubte Kopieren sowie die unbefugte Weitergabe sind nicht gestattet. |
    Sollten Sie dies irrtümlich erhalten haben, löschen Sie bitte die Mail samt Anhängen. |
    Sitz der Gesellschaft: {street}, Amtsgericht, Handelsregister HRB {number}. |
    Hinweise zum Datenschutz finden Sie unter {site}. | Bitte denken Sie an die Umwelt, bevor Sie drucken. |
    Für Schäden durch Viren übernehmen wir keine Haftung.
  references: Bestellnummer | Auftrag Nr. | Kundennummer | Vorgang
es:
  openings: Hola | Buenos días | Buenas tardes | Estimados
  addressees: equipo | a todos | señores
  closings: Gracias | Saludos | Atentamente | Un saludo | Saludos cordiales | Muchas gracias
  wrote: "El {date} a las {time}, {name} <{address}> escribió: | El {date}, {name} escribió:"
  separators: Mensaje original | Mensaje reenviado
  headers: De | Enviado el | Para | Asunto
  roles: Director comercial | Gerente | Atención al cliente | Departamento de compras
  footers: Enviado desde mi iPhone | Enviado desde mi móvil | Síguenos en redes sociales
  notices: >-
    AVISO LEGAL: Este mensaje y sus archivos adjuntos son confidenciales y se dirigen exclusivamente a su destinatario. |
    Si lo ha recibido por error, le rogamos que lo comunique al remitente y proceda a eliminarlo. |
    Queda prohibida su copia, divulgación o distribución sin autorización. |
    Sus datos personales serán tratados conforme a la normativa de protección de datos. |
    Puede ejercer sus derechos de acceso, rectificación y supresión en {site}. |
    Antes de imprimir este correo, piense en el medio ambiente.
  references: Pedido | Número de pedido | Referencia | Nº de cliente
fr:
  openings: Bonjour | Bonsoir | Salut
  addressees: à tous | Madame | Monsieur
  closings: Merci | Merci d'avance | Cordialement | Bonne journée | Bien à vous | Bien cordialement
  wrote: "Le {date} à {time}, {name} <{address}> a écrit : | Le {date}, {name} a écrit :"
  separators: Message d'origine | Message transféré
  headers: De | Envoyé | À | Objet
  roles: Directrice commerciale | Chef de projet | Service client | Responsable des achats
  footers: Envoyé de mon iPhone | Envoyé depuis mon mobile
  notices: >-
    Ce message et ses pièces jointes sont confidentiels et établis à l'intention exclusive de leurs destinataires. |
    Si vous l'avez reçu par erreur, merci de le détruire et d'en avertir l'expéditeur. |
    Toute utilisation, copie ou diffusion non autorisée est interdite. |
    {company} décline toute responsabilité si ce courriel a été altéré ou falsifié. |
    Pensez à l'environnement avant d'imprimer. | Vos données personnelles sont traitées selon notre politique de confidentialité.
  references: Commande n° | Numéro de commande | Référence | Dossier
it:
  openings: Ciao | Buongiorno | Salve | Gentile
  addressees: a tutti | team | assistenza
  closings: Grazie | Cordiali saluti | Saluti | Distinti saluti
  wrote: "Il giorno {date} alle ore {time} {name} <{address}> ha scritto: | Il {date}, {name} ha scritto:"
  separators: Messaggio originale | Messaggio inoltrato
  headers: Da | Inviato | A | Oggetto
  roles: Responsabile vendite | Ufficio acquisti
  footers: Inviato da iPhone | Inviato dal mio smartphone
  notices: >-
    Le informazioni contenute in questo messaggio sono riservate e destinate esclusivamente al destinatario. |
    Se lo avete ricevuto per errore, vi preghiamo di avvisare il mittente e di cancellarlo. |
    Ogni uso, copia o diffusione non autorizzata è vietata. | Rispetta l'ambiente: non stampare questa mail.
  references: Ordine n. | Numero d'ordine | Riferimento
pt:
  openings: Olá | Oi | Bom dia | Boa tarde | Prezados
  addressees: equipe | pessoal
  closings: Obrigado | Obrigada | Atenciosamente | Cumprimentos | Abraços
  wrote: "Em {date} às {time}, {name} <{address}> escreveu: | Em {date}, {name} escreveu:"
  separators: Mensagem original | Mensagem encaminhada
  headers: De | Enviado | Para | Assunto
  roles: Gerente de vendas | Departamento financeiro
  footers: Enviado do meu iPhone | Enviado do meu celular
  notices: >-
    Esta mensagem pode conter informação confidencial ou privilegiada, e é de uso exclusivo do destinatário. |
    Se você a recebeu por engano, avise o remetente e apague-a imediatamente. |
    É proibida a sua cópia ou divulgação sem autorização. | Antes de imprimir, pense no meio ambiente.
  references: Pedido nº | Número do pedido | Protocolo
nl:
  openings: Hallo | Hoi | Beste | Goedemorgen
  addressees: team | allemaal
  closings: Bedankt | Groeten | Met vriendelijke groet
  wrote: "Op {date} om {time} schreef {name} <{address}>: | Op {date} heeft {name} het volgende geschreven:"
  separators: Oorspronkelijk bericht | Doorgestuurd bericht
  headers: Van | Verzonden | Aan | Onderwerp
  footers: Verstuurd vanaf mijn iPhone
  notices: >-
    Dit bericht is vertrouwelijk en uitsluitend bestemd voor de geadresseerde. |
    Als u het per ongeluk heeft ontvangen, verzoeken wij u de afzender te informeren en het te verwijderen. |
    Aan de inhoud van deze e-mail kunnen geen rechten worden ontleend.
  references: Bestelnummer | Klantnummer
sv:
  openings: Hej | God morgon
  closings: Tack | Med vänliga hälsningar | Mvh
  wrote: "Den {date} kl. {time} skrev {name} <{address}>: | {date} skrev {name}:"
  separators: Ursprungligt meddelande
  headers: Från | Skickat | Till | Ämne
  footers: Skickat från min iPhone
  notices: >-
    Detta meddelande är konfidentiellt och endast avsett för mottagaren. |
    Om du har fått det av misstag, kontakta avsändaren och radera det.
pl:
  openings: Dzień dobry | Cześć | Witam | Szanowni Państwo
  closings: Pozdrawiam | Dziękuję | Z poważaniem
  wrote: "W dniu {date} o {time}, {name} <{address}> pisze: | {date} {name} napisał(a):"
  separators: Wiadomość oryginalna
  headers: Od | Wysłano | Do | Temat
  footers: Wysłane z iPhone'a
  notices: >-
    Niniejsza wiadomość zawiera informacje poufne i jest przeznaczona wyłącznie dla adresata. |
    Jeśli otrzymałeś ją przez pomyłkę, powiadom nadawcę i usuń ją. | Administratorem danych osobowych jest {company}.
  references: Numer zamówienia
tr:
  openings: Merhaba | İyi günler | Sayın yetkili
  closings: Teşekkürler | Saygılarımla | İyi çalışmalar
  wrote: "{name} <{address}>, {date} {time} tarihinde şunu yazdı:"
  separators: Orijinal ileti | İletilen ileti
  headers: Kimden | Gönderildi | Kime | Konu
  footers: iPhone'umdan gönderildi
  notices: >-
    Bu e-posta ve ekleri gizlidir ve yalnızca gönderildiği kişiye özeldir. |
    Mesaj size yanlışlıkla ulaştıysa lütfen göndereni bilgilendirin ve mesajı silin. |
    Şirketimiz içerikten dolayı hiçbir hukuki sorumluluk kabul etmez.
  references: Sipariş no
id:
  openings: Halo | Hai | Selamat pagi | Selamat siang
  addressees: tim | semua | kak | Bapak | Ibu
  closings: Terima kasih | Makasih | Salam | Hormat saya
  wrote: "Pada {date} pukul {time}, {name} <{address}> menulis:"
  separators: Pesan asli | Pesan yang diteruskan
  headers: Dari | Dikirim | Kepada | Subjek
  footers: Dikirim dari iPhone saya
  notices: >-
    Email ini beserta lampirannya bersifat rahasia dan hanya ditujukan kepada penerima yang dimaksud. |
    Jika Anda menerimanya karena kesalahan, harap beri tahu pengirim dan hapus pesan ini.
  references: Nomor pesanan
vi:
  openings: Xin chào | Chào | Kính gửi
  closings: Cảm ơn | Trân trọng
  wrote: "Vào {date} lúc {time}, {name} <{address}> đã viết:"
  headers: Từ | Đã gửi | Đến | Chủ đề
  notices: >-
    Thư này và các tệp đính kèm là thông tin bảo mật, chỉ dành cho người nhận. |
    Nếu bạn nhận nhầm, vui lòng báo cho người gửi và xóa thư.
ru:
  openings: Здравствуйте | Добрый день | Привет | Доброе утро
  addressees: коллеги | всем
  closings: Спасибо | С уважением | Заранее спасибо | Всего доброго
  wrote: "{date}, в {time}, {name} <{address}> написал(а): | {date} {time}, {name} пишет: | {date}, {time} от {name} <{address}>:"
  separators: Исходное сообщение | Пересылаемое сообщение
  headers: От | Отправлено | Кому | Тема
  roles: Менеджер по продажам | Генеральный директор | Руководитель отдела
  footers: Отправлено с iPhone | Отправлено из мобильной почты
  notices: >-
    Данное сообщение и вложения являются конфиденциальными и предназначены исключительно для адресата. |
    Если вы получили это письмо по ошибке, сообщите отправителю и удалите его. |
    Копирование, распространение и разглашение информации запрещено. |
    Компания не несёт ответственности за содержание настоящего письма.
  references: Заказ № | Номер заказа | Обращение
uk:
  openings: Добрий день | Вітаю
  closings: Дякую | З повагою
  wrote: "{date} о {time} {name} <{address}> пише:"
  headers: Від | Надіслано | Кому | Тема
  notices: >-
    Цей лист є конфіденційним і призначений лише для адресата. |
    Якщо ви отримали його помилково, повідомте відправника та видаліть його.
ar:
  openings: مرحبا | السلام عليكم | تحية طيبة
  closings: شكرا | مع التحية | مع خالص التقدير
  wrote: "في {date} الساعة {time}، كتب {name} <{address}>:"
  separators: الرسالة الأصلية
  headers: من | تاريخ الإرسال | إلى | الموضوع
  footers: أرسلت من الآيفون
  notices: >-
    هذه الرسالة ومرفقاتها سرية وموجهة إلى المرسل إليه فقط. |
    إذا وصلتك عن طريق الخطأ فيرجى إبلاغ المرسل وحذفها فورا. | يمنع نسخ محتواها أو توزيعه دون إذن.
  references: رقم الطلب
hi:
  openings: नमस्ते | नमस्कार | प्रिय महोदय
  closings: धन्यवाद | सादर | आभार
  wrote: "{date} को {time} बजे {name} <{address}> ने लिखा:"
  separators: मूल संदेश
  headers: प्रेषक | भेजा गया | प्रति | विषय
  notices: >-
    यह ईमेल गोपनीय है और केवल इच्छित प्राप्तकर्ता के लिए है। |
    यदि यह आपको गलती से मिला है, तो कृपया प्रेषक को सूचित करें और इसे हटा दें।
  references: ऑर्डर संख्या
th:
  openings: สวัสดีครับ | สวัสดีค่ะ | เรียนเจ้าหน้าที่
  closings: ขอบคุณครับ | ขอบคุณค่ะ | ขอแสดงความนับถือ
  wrote: "เมื่อ {date} เวลา {time} {name} <{address}> เขียนว่า:"
  separators: ข้อความต้นฉบับ
  headers: จาก | ส่ง | ถึง | เรื่อง
  footers: ส่งจาก iPhone ของฉัน
  notices: >-
    อีเมลฉบับนี้และเอกสารแนบเป็นความลับและมีไว้สำหรับผู้รับที่ระบุเท่านั้น |
    หากท่านได้รับโดยผิดพลาด กรุณาแจ้งผู้ส่งและลบข้อความนี้ทันที
  references: หมายเลขคำสั่งซื้อ
zh:
  openings: 你好 | 您好 | 尊敬的客服 | 大家好
  closings: 谢谢 | 此致敬礼 | 祝好 | 非常感谢
  wrote: "在 {date} {time}，{name} <{address}> 写道： | {name} <{address}> 于{date} {time}写道："
  separators: 原始邮件 | 转发的邮件 | 回复的原邮件
  headers: 发件人 | 发送时间 | 收件人 | 主题
  roles: 销售经理 | 市场部 | 客户服务部
  footers: 发自我的iPhone | 从我的手机发送
  notices: >-
    本邮件及其附件含有保密信息，仅限指定的收件人使用。 | 如果您错收了本邮件，请立即通知发件人并删除。 |
    未经授权，禁止任何人以任何形式披露、复制或传播。 | 免责声明：本公司对邮件内容不承担任何法律责任。
  references: 订单号 | 工单编号
ja:
  openings: こんにちは | お世話になっております | お疲れ様です | ご担当者様 | いつもお世話になっております
  closings: よろしくお願いします | よろしくお願いいたします | ありがとうございます | 以上です | 敬具
  wrote: "{date} {time} {name} <{address}>: | {date} {time}、{name} <{address}>のメール: | {name} さんは書きました:"
  separators: 元のメッセージ | 転送メッセージ
  headers: 差出人 | 送信日時 | 宛先 | 件名
  roles: 株式会社 営業部 | 総務部 課長 | 代表取締役
  footers: iPhoneから送信 | スマートフォンから送信
  notices: >-
    本メールには機密情報が含まれている場合があります。 | 誤って受信された場合は、送信者にご連絡のうえ、削除してください。 |
    内容の無断転載、複製、第三者への開示を禁じます。 | このメールは宛先の方のみを対象としています。 |
    お心当たりのない場合は、お手数ですが破棄をお願いいたします。
  references: 注文番号 | お問い合わせ番号
ko:
  openings: 안녕하세요 | 안녕하십니까 | 담당자님
  closings: 감사합니다 | 수고하세요 | 잘 부탁드립니다
  wrote: "{date} {time}, {name} <{address}>님이 작성:"
  separators: 원본 메시지 | 전달된 메시지
  headers: 보낸 사람 | 보낸 날짜 | 받는 사람 | 제목
  footers: 나의 iPhone에서 보냄
  notices: >-
    본 메일은 지정된 수신인만을 위한 것이며 기밀 정보를 포함할 수 있습니다. |
    잘못 수신하신 경우 발신인에게 알리고 즉시 삭제해 주시기 바랍니다. | 무단 복사 및 배포는 금지됩니다.
  references: 주문번호
